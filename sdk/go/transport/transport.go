// Package transport lets net/http, and so a vendor's own SDK, send through the host.
//
// Turn that SDK's retries off, and give it dummy keys: the host retries, and signs.
package transport

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net/http"

	"cloudplug.dev/sdk"
)

// Client follows no redirect, since that could repeat a write.
var Client = &http.Client{
	Transport:     Host{},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// Host is an [http.RoundTripper]. Its errors are the host's, and keep their kind however they are wrapped.
type Host struct{}

// RoundTrip implements [http.RoundTripper].
func (Host) RoundTrip(request *http.Request) (*http.Response, error) {
	body, err := readBody(request)
	if err = cmp.Or(err, request.Context().Err()); err != nil {
		return nil, err
	}
	header := request.Header.Clone()
	// These describe the connection, which is the host's.
	for _, name := range []string{"Host", "Content-Length", "Connection", "Transfer-Encoding", "Expect", "Accept-Encoding"} {
		header.Del(name)
	}
	method := cmp.Or(request.Method, http.MethodGet)
	response, err := sdk.Send(sdk.HTTPRequest{Method: method, URL: request.URL.String(), Header: sdk.Header(header), Body: body})
	if err != nil {
		return nil, err
	}
	return &http.Response{
		Status:        fmt.Sprint(response.Status, " ", http.StatusText(response.Status)),
		StatusCode:    response.Status,
		Proto:         "HTTP/1.1",
		ProtoMajor:    1,
		ProtoMinor:    1,
		Header:        http.Header(response.Header),
		Body:          io.NopCloser(bytes.NewReader(response.Body)),
		ContentLength: int64(len(response.Body)),
		Request:       request,
	}, nil
}

func readBody(request *http.Request) ([]byte, error) {
	if request.Body == nil {
		return nil, nil
	}
	defer request.Body.Close()
	return io.ReadAll(request.Body)
}
