// Package adapter joins the generated bindings to a Provider that is written with the SDK.
// A build has this file, host.go, records.go, and one for each other interface that the world exports.
package adapter

import (
	"encoding/json"
	"fmt"
	"strings"

	"cloudplug.dev/sdk"

	top "provider"
	"provider/bindings/plugin"
	"provider/bindings/types"
	"provider/bindings/wit"
)

type provider = top.Provider

var _ sdk.Plugin = (*provider)(nil)

func init() { sdk.Attach(realHost{}) }

// call runs a function of a new Provider, and converts its answer.
func call[T, W any](function func(*provider) (T, error), convert func(T) W) types.Outcome[W] {
	var value T
	p, err := sdk.Load[provider]()
	if err == nil {
		value, err = function(p)
	}
	if err != nil {
		return wit.Err[W](fromError(err))
	}
	return wit.Ok[W, types.Failure](convert(value))
}

func Describe() plugin.Info {
	info := new(provider).Describe()
	described := plugin.Info{Name: info.Name, Version: info.Version, Example: info.Example}
	described.ConfigSchema = schemaOf(new(provider))
	if info.Parameters != nil {
		described.ClassSchema = wit.Some(schemaOf(info.Parameters))
	}
	return described
}

// schemaOf panics because describe has no other way to fail. The host shows the message.
func schemaOf(value any) string {
	var text []byte
	schema, err := sdk.SchemaOf(value)
	if err == nil {
		text, err = json.Marshal(schema)
	}
	if err != nil {
		panic(fmt.Sprintf("%T has no schema: %v", value, err))
	}
	return string(text)
}

func Probe() types.Outcome[plugin.Traits] { return call((*provider).Probe, fromTraits) }

func Poll(token string) types.Outcome[types.Progress] {
	return call(func(p *provider) (sdk.Progress, error) { return sdk.Poll(p, token) }, fromProgress)
}

func fromTraits(t sdk.Traits) plugin.Traits {
	extra := map[string]string{}
	for code, message := range t.WriteBlockers {
		extra["write-blocker/"+code] = message
	}
	for i, request := range t.SampleWrites {
		lines := []string{request.Method + " " + request.URL}
		for _, header := range fromHeader(request.Header) {
			lines = append(lines, header.F0+": "+header.F1)
		}
		if len(request.Body) > 0 {
			lines = append(lines, "", strings.ToValidUTF8(string(request.Body), ""))
		}
		extra[fmt.Sprint("write-request/", i)] = strings.Join(lines, "\n")
	}
	if t.WritesNodes {
		extra["write-nodes"] = ""
	}
	return plugin.Traits{
		GpuLabel: unlessZero(t.GPULabel),
		GpuTypes: t.GPUTypes,
		Currency: unlessZero(t.Currency),
		SettleMs: milliseconds(t.Settle),
		Extra:    fromMap(extra),
	}
}
