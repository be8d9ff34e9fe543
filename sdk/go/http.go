package sdk

import (
	"errors"
	"fmt"
	"net/textproto"
	"strconv"
	"strings"
	"time"
)

const (
	excerptBytes = 200
	// The host waits no longer than this.
	maxRetryAfter = time.Hour
)

// Header has the layout of net/http's, which this package leaves out because it doubles a plugin's size.
type Header = textproto.MIMEHeader

// HTTPRequest is what the host checks against the grants, paces, signs and sends.
type HTTPRequest struct {
	Method, URL string
	Header      Header
	Body        []byte
}

// HTTPResponse has any status. Redirects are not followed.
type HTTPResponse struct {
	Status int
	Header Header
	Body   []byte
}

// Send fails only if there is no response.
func Send(request HTTPRequest) (HTTPResponse, error) { return current().Send(request) }

// SendAll sends concurrently. It gives a response and an error or nil for each request, in order.
func SendAll(requests []HTTPRequest) ([]HTTPResponse, []error) { return current().SendAll(requests) }

// RetryAfter reads the header of that name, in seconds or as a date. It is 0 if there is none.
func (r HTTPResponse) RetryAfter() time.Duration {
	value := strings.TrimSpace(r.Header.Get("Retry-After"))
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return min(time.Duration(seconds)*time.Second, maxRetryAfter)
	}
	for _, layout := range []string{time.RFC1123, time.RFC850, time.ANSIC} {
		if date, err := time.Parse(layout, value); err == nil {
			return min(max(date.Sub(Now()), 0), maxRetryAfter)
		}
	}
	return 0
}

// Unrecognised is for an error that is not in the cloud's format, and so probably not the cloud's.
// It is Transient, unless the status asks to slow down or to authenticate.
func (r HTTPResponse) Unrecognised() error {
	failure := Failure{Kind: Transient, Code: fmt.Sprint("Http", r.Status), RetryAfter: r.RetryAfter()}
	if r.Status == 401 || r.Status == 429 {
		failure.Kind = KindOfStatus(r.Status)
	}
	failure.Message = "the answer is not in the cloud's format"
	if start := strings.Fields(string(r.Body[:min(len(r.Body), excerptBytes)])); len(start) > 0 {
		failure.Message += ": " + strings.ToValidUTF8(strings.Join(start, " "), "")
	}
	return &failure
}
