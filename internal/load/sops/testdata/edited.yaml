#ENC[AES256_GCM,data:keQdozzbPeQZ7g==,iv:UA2f9h2qPfyMk5ohOMxNKfWKNQEOUU3Lll55F1AfeXU=,tag:ekaadwRexvelQ1+SvUiuow==,type:comment]
token: ENC[AES256_GCM,data:1i81xgFa1ZRe/xn5jw==,iv:YpY5h56fWGA6ZMwdUHCxp2e/AX9O9vwMT0/SLOKUoSs=,tag:IGNygWk1GPAx9HQGXdmJEg==,type:str]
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
    mac: ENC[AES256_GCM,data:M0AolfMHndL2+/6Q1N93KIII6kv6CzELEAfQxrSYjn+dEkYD0ZhAeezl6KNSdREjZn3HzLtWAMJ36o66FsNTkNA7ASM8gOP9VcbAyP+OtCQOThog5QKdJ0oFBLF2kXRsvJuqauax9csEWxYp6nj0hqIqr4O0eKkKG4TcJWXOR5A=,iv:ay7/wKv0E8l9H3eCjv21RSzaiZp2p/Hh4GBk6/rbKzw=,tag:A11Zdfrkf0n0z06DsjP9yw==,type:str]
    unencrypted_suffix: _unencrypted
    version: 3.13.1
