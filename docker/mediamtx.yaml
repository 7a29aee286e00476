# Only this machine may publish. Others watch as `viewer`, whose password hash_password.sh sets.
authInternalUsers:
  - user: any
    ips: [127.0.0.1, "::1"]
    permissions: [{action: publish, path: panorama}]
  - user: viewer
    # Until then it is a hash that nothing matches.
    pass: sha256:AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=
    permissions: [{action: read, path: panorama}]
paths:
  panorama:
