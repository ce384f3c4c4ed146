#ENC[AES256_GCM,data:keQdozzbPeQZ7g==,iv:UA2f9h2qPfyMk5ohOMxNKfWKNQEOUU3Lll55F1AfeXU=,tag:ekaadwRexvelQ1+SvUiuow==,type:comment]
token: ENC[AES256_GCM,data:NR+ngbpInZS76tnw,iv:Vp+p0DKwt5OqZG7KgP/PCNzsbZHqxl9ezOu4YjUQWKc=,tag:bWyYq9P/wS2GeJBUenRMHA==,type:str]
db:
    password: ENC[AES256_GCM,data:15v0dUeT0Kwc1LqGTRRH,iv:XpxjqOLq0nIWejMl9494df1IBtC9RTZ6Mp09pI9YZw0=,tag:BsGJRrnwoniJl54eEhT8Sg==,type:str]
    port: ENC[AES256_GCM,data:wgM+sw==,iv:oawKUoag+WxUuw7D4wamId+ktPM/GWng4OZywuNeu3s=,tag:ivPbLW/pM8g8P8ljtSNo7Q==,type:int]
blank: ""
user_unencrypted: admin
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBXSXpUclRIcUxNUk4xQisw
            cjNnVXNkenV4QVlsQTFaVnM2WVV0VHZCdndVCnFOOTYrTlBMSFpKUXlQM0lOcTht
            ZllJTmM3dmdHdlBkRVR4OFVLQU1PbUEKLS0tIEhZajE5QUdXcko5ZlJkN2ZkVVRm
            NjBmNzRGcWtBRnVlN2RTOXY0c1pTN00KLYLGVEsbS4cLL2d1zDKfgVQkK9U4rq8K
            3AgUoTm6kBQZ3jlhIcfAIjBKEfDVPzGCpYGnxcDJbu9TDUH9iO8Lcg==
            -----END AGE ENCRYPTED FILE-----
          recipient: age12vfm7a75zd73u9nezz7r38qeq8tz0thpyjjcf8uvnufkh0ga8atqf2ng2y
    lastmodified: "2026-12-31T04:48:03Z"
    mac: ENC[AES256_GCM,data:RZAwGLaz/+d9nvpC3F/FZ5WMgq12qbCGAIGXMcVJ5nwrMBcZfeZx3AZv2fWV52TeANWYVxTdMQH1JTPDyXmguFETYnZbSnbJCcxaA6Ri9+WHQ8VS4j/F77kEWverho90E7frdJ55Nr97W+wP54/oMyyeP1+Nhnnns9mEUCofGo4=,iv:1HuPLkNQLRnVynXsf64CG9Z/5w0ySGsc29VaZROGHl0=,tag:yXa75aDv8I0uzRjLkzPXNg==,type:str]
    unencrypted_suffix: _unencrypted
    version: 3.13.1
