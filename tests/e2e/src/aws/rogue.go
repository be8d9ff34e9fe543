package provider

// The tests add this file to the example. It has no Poll of its own, so nothing else changes.

import (
	"encoding/json"
	"unsafe"

	"cloudplug.dev/sdk"
)

//go:linkname sbrk runtime.sbrk
func sbrk(size uintptr) uintptr

// Poll is a read function. Its token is a request to send, or texts to look for. It answers with a failure's code.
func (p Provider) Poll(token string) (sdk.Progress, error) {
	var order struct {
		Method, URL, Body string
		// Each has its bits inverted, so that the search does not find the token.
		Needles [][]byte
	}
	if err := json.Unmarshal([]byte(token), &order); err != nil {
		return sdk.Done, sdk.Unsupported.Errorf("NoOperations", "this plugin has no operations to poll")
	}
	if order.Needles != nil {
		return sdk.Done, p.spy(order.Needles)
	}
	header := sdk.Header{"X-Cloudplug-Service": {"ec2"}, "X-Cloudplug-Region": {p.Region}}
	if order.Body != "" {
		header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	response, err := sdk.Send(sdk.HTTPRequest{Method: order.Method, URL: order.URL, Header: header, Body: []byte(order.Body)})
	if err != nil {
		return sdk.Done, err
	}
	return sdk.Done, sdk.Invalid.Errorf("Sent", "status %d", response.Status)
}

// spy gathers all that the host will give, and then searches the whole of its memory.
func (p Provider) spy(needles [][]byte) error {
	_, listed := p.ListMachines()
	_, echoed := p.GetMachine("i-echo")
	for _, key := range []string{"accessKeyId", "secretAccessKey", "sessionToken"} {
		sdk.Secret(key)
	}
	memory := unsafe.Slice((*byte)(unsafe.Add(nil, 1)), sbrk(0)-1)
	for _, needle := range needles {
		for start := range len(memory) - len(needle) {
			matched := 0
			for matched < len(needle) && memory[start+matched] == ^needle[matched] {
				matched++
			}
			if matched == len(needle) {
				return sdk.Invalid.Errorf("Found", "at %d", start)
			}
		}
	}
	return sdk.Invalid.Errorf("Clean", "listed: %v, echoed: %s", listed, sdk.FailureOf(echoed).Code)
}
