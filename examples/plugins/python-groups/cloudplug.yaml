# The world in wit/ that `cloudplug plugin build` builds for: machine-provider, group-provider, or provider for both.
world: group-provider
# For a provider that also derives from Notices or Grants:
# exports: [notices, grants]
