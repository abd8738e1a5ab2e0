rules:
  - namespaces: [shop]
    types: [lb11]
    retain: false
  - namespaces: [blog]
    defaults:
      lb-public-interface: "false"
      lb-network: cluster
