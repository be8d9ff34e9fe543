package adapter

import (
	"maps"
	"slices"
	"strings"
	"time"

	"cloudplug.dev/sdk"

	"provider/bindings/cluster"
	"provider/bindings/host"
	"provider/bindings/http"
	"provider/bindings/types"
	"provider/bindings/wit"
)

// realHost is the [sdk.Host] that calls the component's imports.
type realHost struct{}

func (realHost) Config() string                      { return host.Config() }
func (realHost) Owner() string                       { return host.Owner() }
func (realHost) Log(level sdk.Level, message string) { host.Log(uint8(level), valid(message)) }
func (realHost) Now() time.Time                      { return time.UnixMilli(int64(host.NowUnixMs())) }

func (realHost) Secret(key string) (string, bool) {
	value := host.Secret(key)
	return value.SomeOr(""), value.IsSome()
}

func (realHost) CacheGet(key string) ([]byte, bool) {
	value := host.CacheGet(key)
	return value.SomeOr(nil), value.IsSome()
}

func (realHost) CachePut(key string, value []byte, ttl time.Duration) {
	host.CachePut(key, value, milliseconds(ttl))
}

func (realHost) Send(request sdk.HTTPRequest) (sdk.HTTPResponse, error) {
	return unwrap(http.Send(fromRequest(request)), toResponse)
}

func (realHost) SendAll(requests []sdk.HTTPRequest) ([]sdk.HTTPResponse, []error) {
	responses, errs := make([]sdk.HTTPResponse, len(requests)), make([]error, len(requests))
	for i, outcome := range http.SendAll(sdk.Map(requests, fromRequest)) {
		responses[i], errs[i] = unwrap(outcome, toResponse)
	}
	return responses, errs
}

func (realHost) ListNodes(selector string) ([]sdk.Node, error) {
	return unwrap(cluster.ListNodes(selector), each(func(n cluster.Node) sdk.Node {
		labels, annotations := toMap(n.Labels), toMap(n.Annotations)
		return sdk.Node{Name: n.Name, ProviderID: n.ProviderId, Labels: labels, Annotations: annotations, Owned: n.Owned}
	}))
}

func (realHost) ListNodeConditions() ([]sdk.NodeCondition, error) {
	return unwrap(cluster.ListNodeConditions(), each(func(c cluster.NodeCondition) sdk.NodeCondition {
		return sdk.NodeCondition{ProviderID: c.ProviderId, Name: c.Name, Reason: c.Reason, Message: c.Message}
	}))
}

func (realHost) GetNode(name string) (string, error) {
	return unwrap(cluster.GetNode(name), strings.Clone)
}

func (realHost) ConfigMap(name string) (map[string]string, error) {
	return unwrap(cluster.ConfigMap(name), toMap)
}

func (realHost) CreateNodes(nodes []string) []error {
	return sdk.Map(cluster.CreateNodes(nodes), errorOf)
}

func (realHost) DeleteNodes(names []string) []error {
	return sdk.Map(cluster.DeleteNodes(names), errorOf)
}

func errorOf[W any](outcome types.Outcome[W]) error {
	if outcome.IsErr() {
		return toError(outcome.Err())
	}
	return nil
}

func unwrap[W, T any](outcome types.Outcome[W], convert func(W) T) (value T, err error) {
	if err = errorOf(outcome); err == nil {
		value = convert(outcome.Ok())
	}
	return value, err
}

func fromRequest(r sdk.HTTPRequest) http.HttpRequest {
	return http.HttpRequest{Method: r.Method, Url: r.URL, Headers: fromHeader(r.Header), Body: r.Body}
}

func fromHeader(header sdk.Header) (list pairs) {
	for _, name := range slices.Sorted(maps.Keys(header)) {
		for _, value := range header[name] {
			list = append(list, wit.Pairs(strings.ToLower(name), value)...)
		}
	}
	return list
}

func toResponse(r http.HttpResponse) sdk.HTTPResponse {
	header := sdk.Header{}
	for _, pair := range r.Headers {
		header.Add(pair.F0, pair.F1)
	}
	return sdk.HTTPResponse{Status: int(r.Status), Header: header, Body: r.Body}
}
