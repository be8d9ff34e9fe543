# The world in wit/ that `cloudplug plugin build` builds for.
# machine-provider is for a cloud that sells single machines, group-provider for one with scaling groups,
# provider for both, and provider-with-notices if it also announces reclaims or maintenance.
world: machine-provider
