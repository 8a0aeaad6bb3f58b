# The sample platform: a small shop, with each environment on another engine.
version: 1
repository: https://github.com/acme/platform
environments:
  dev:
    stack: stacks/dev
    engine: flux
  staging:
    stack: stacks/staging
    engine: argo-applicationset
  prod:
    stack: stacks/prod
    engine: argo-app-of-apps
units:
  web:
    # It calls both over the network, which no manifest shows.
    dependsOn: [api, redis]
