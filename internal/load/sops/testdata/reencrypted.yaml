#ENC[AES256_GCM,data:d6WLh/zQTkjMSg==,iv:UA2f9h2qPfyMk5ohOMxNKfWKNQEOUU3Lll55F1AfeXU=,tag:266GrX9O1IKaRmdqGI9ueg==,type:comment]
token: ENC[AES256_GCM,data:TDKVax0AFQ3VHygW,iv:Vp+p0DKwt5OqZG7KgP/PCNzsbZHqxl9ezOu4YjUQWKc=,tag:ne9uBPoOd0fCG3VGSVB8nw==,type:str]
db:
    password: ENC[AES256_GCM,data:0QMGtxhwrPPTdXW1Y1pk,iv:XpxjqOLq0nIWejMl9494df1IBtC9RTZ6Mp09pI9YZw0=,tag:J4NLMfHE74pPO+KCUuXBBQ==,type:str]
    port: ENC[AES256_GCM,data:KueeKA==,iv:oawKUoag+WxUuw7D4wamId+ktPM/GWng4OZywuNeu3s=,tag:dm7n/pCrpmK8frLt5VNxOg==,type:int]
blank: ""
user_unencrypted: admin
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBIelZVRFlQazVnQkdDNFY0
            cnlyb1BzUExNSytJSGwvUjlVU2ExcjBmTml3Ck90TE9QNFBBNjRtOU9xa3ZDOS9o
            YWoxWjFWdmNNdmtSN1FtaG05aFJoTFEKLS0tIHp3VmVHaUFrUmZQakROSzdwRnVk
            WGxuV2JTZEJxWENhNFJBc2tXUEJjcWMK9FC2CdwqkRbPQcgZqhiVdPqddtZm8hxN
            H4PImeCj2tJarnnKyHfKnc4ogrIlFxx/wPmGjO/P5xI76zrj+tlRhg==
            -----END AGE ENCRYPTED FILE-----
          recipient: age12vfm7a75zd73u9nezz7r38qeq8tz0thpyjjcf8uvnufkh0ga8atqf2ng2y
    lastmodified: "2026-12-31T04:48:03Z"
    mac: ENC[AES256_GCM,data:0fuPNRVd953aM2hZEZ45zPuBpDmqFfCj8wlAcmE6XX7zIWqm5VVQgQYAqM0Q4MCsBJHQmNk4NUHym3ArdxWugZjfS6uBrOAmby8oNCVrcar3hJqySJ/Yoz2EK0p2A4EBfSyVBk85Draz7H23xOJtOeTUDthi8X27EHprnUFr1jA=,iv:1HuPLkNQLRnVynXsf64CG9Z/5w0ySGsc29VaZROGHl0=,tag:XkrQW9VWCahEMhRfAAhGYw==,type:str]
    unencrypted_suffix: _unencrypted
    version: 3.13.1
