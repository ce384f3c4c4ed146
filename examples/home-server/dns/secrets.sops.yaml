admin_password: ENC[AES256_GCM,data:wJ7LNQBcc6ZO,iv:C6cO0xb6BTlO5fXSbwHojnwuxwUyLUbvdqvYNadm1hg=,tag:cY/aB3V3U/w+/1XbswfIDg==,type:str]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSB5ZG1kaDJDRjg3ZzQzNXJX
            WXhlVHQ2ZTdFN1VBa3F4MWlNSFI2QnBzSXpRClBDaVhydUI2azRzTnFjWG5OeU1Y
            RkNYWDkreGxldU9sdW9IUCtmcTIzZlEKLS0tIGF0aEVZV2loZTNyUk5GU1R3bW40
            dUg5SXhFTTd3L1ljYVUyNkhYOVJwemMKYuiJ8K584vGE6efF9YQ81F4PZNbOkUp5
            0aA6+UIPPSoB9EFx5QjElSIOOJj0ETuhXLeKv5lK0lPearQn5Zuv6w==
            -----END AGE ENCRYPTED FILE-----
          recipient: age1w2wm8n86xrp2shrsf3cqprem26w9r8c7xqatvx2u89tfnlmt5crq8lpn5p
    lastmodified: "2026-12-31T05:09:04Z"
    mac: ENC[AES256_GCM,data:tP4MDtcz6lEDYHArMwkGQjafuSFxFI0SF31K6ivsDtImmvCCtW79Wz9NXtMHhPtsvY+3+hebRfisqNbx3LMIBGEQQ+J9vRo8SK6F09CC1s6GAzA9rTCFluCttD1jeBxDLdwIyocNwjG843h83WQu3oghwlUbOp1ODC0fZR3WE+o=,iv:gLLw2PmVd6xw4pbIJ8SjWvJrprrdOI+wUZypCPR/SIU=,tag:EIzNHbOxuHBlR0OqQxuDTg==,type:str]
    unencrypted_suffix: _unencrypted
    version: 3.13.1
