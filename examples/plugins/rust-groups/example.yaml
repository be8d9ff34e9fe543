config: {endpoint: "https://mini.example"}
egress:
  - url: https://mini.example/v1/
    credential: {scheme: header, secret: mini-token, prefix: "Bearer "}
