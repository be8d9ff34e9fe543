package adapter

import (
	"cloudplug.dev/sdk"

	"provider/bindings/types"
)

var _ sdk.Grants = (*provider)(nil)

func RequiredGrants() types.Outcome[string] { return call((*provider).RequiredGrants, valid) }
