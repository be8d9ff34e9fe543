module cloudplug.dev/sdk

go 1.25
