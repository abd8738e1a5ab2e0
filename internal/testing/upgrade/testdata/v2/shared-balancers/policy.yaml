rules:
  - namespaces: [shop, blog]
    sharedBalancers: [edge]
