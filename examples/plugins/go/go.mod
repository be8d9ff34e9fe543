module provider

go 1.25

require cloudplug.dev/sdk v0.1.0

replace cloudplug.dev/sdk => ./third_party/cloudplug-sdk
