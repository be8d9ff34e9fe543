package provider

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"

	"cloudplug.dev/sdk"
	"cloudplug.dev/sdk/transport"
	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/smithy-go"
)

// The host bounds each call, so nothing here is ever cancelled.
var ctx = context.Background()

// codes has those that the HTTP status does not explain. EC2 throttles with a 503, and is sold out with a 500.
var codes = sdk.Codes{
	"InvalidInstanceID.NotFound":        {Kind: sdk.NotFound},
	"RequestLimitExceeded":              {Kind: sdk.Throttled},
	"Throttling":                        {Kind: sdk.Throttled},
	"InsufficientInstanceCapacity":      {Kind: sdk.InsufficientCapacity},
	"InsufficientFreeAddressesInSubnet": {Kind: sdk.InsufficientCapacity},
	"SpotMaxPriceTooLow":                {Kind: sdk.InsufficientCapacity},
	"Unsupported":                       {Kind: sdk.InsufficientCapacity},
	"InstanceLimitExceeded":             {Kind: sdk.Quota},
	"MaxSpotInstanceCountExceeded":      {Kind: sdk.Quota},
	"VcpuLimitExceeded":                 {Kind: sdk.Quota},
	"IncorrectInstanceState":            {Kind: sdk.Conflict},
	"ScalingActivityInProgress":         {Kind: sdk.Conflict},
	"ResourceContention":                {Kind: sdk.Conflict},
	"ExpiredToken":                      {Kind: sdk.Unauthorized},
	"RequestExpired":                    {Kind: sdk.Unauthorized},
	// An earlier call with this token made a machine.
	"IdempotentParameterMismatch": {Kind: sdk.Transient},
}

func (p Provider) origin(service string) string {
	switch {
	case p.Endpoint != "":
		return strings.TrimRight(p.Endpoint, "/")
	case strings.HasPrefix(p.Region, "cn-"):
		return "https://" + service + "." + p.Region + ".amazonaws.com.cn"
	}
	return "https://" + service + "." + p.Region + ".amazonaws.com"
}

func (p Provider) config(service string) aws.Config {
	return aws.Config{
		Region:       p.Region,
		BaseEndpoint: aws.String(p.origin(service)),
		HTTPClient:   strictClient{},
		// The default retryer would send a create three times. The host decides what to repeat.
		Retryer: func() aws.Retryer { return aws.NopRetryer{} },
		// The host reads the service and region from this signature, and replaces it.
		Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
			return aws.Credentials{AccessKeyID: "dummy", SecretAccessKey: "dummy"}, nil
		}),
	}
}

func (p Provider) ec2() *ec2.Client { return ec2.NewFromConfig(p.config("ec2")) }

func (p Provider) autoScaling() *autoscaling.Client {
	return autoscaling.NewFromConfig(p.config("autoscaling"))
}

// strictClient passes on only what looks like AWS's XML. The SDK can read anything else as an empty list.
type strictClient struct{}

func (strictClient) Do(request *http.Request) (*http.Response, error) {
	response, err := transport.Client.Do(request)
	if err != nil {
		return nil, err
	}
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, err
	}
	switch succeeded := response.StatusCode/100 == 2; {
	case succeeded && !bytes.HasSuffix(bytes.TrimSpace(body), []byte("Response>")):
		return nil, sdk.Transient.Errorf("BadResponse", "the answer is not a whole one of AWS's")
	case !succeeded && !bytes.Contains(body, []byte("</Code>")):
		return nil, sdk.HTTPResponse{Status: response.StatusCode, Header: sdk.Header(response.Header), Body: body}.Unrecognised()
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, nil
}

// classify gives a kind to an error of the SDK. The host's own failures keep theirs.
func classify(err error) error {
	var (
		failure  *sdk.Failure
		refusal  smithy.APIError
		response *awshttp.ResponseError
	)
	if errors.As(err, &failure) {
		return failure
	}
	if !errors.As(err, &refusal) || !errors.As(err, &response) {
		return err
	}
	fault := sdk.Fault{Code: refusal.ErrorCode(), Message: refusal.ErrorMessage()}
	classified := sdk.FailureOf(codes.Classify(fault, response.HTTPStatusCode()))
	classified.RequestID = response.ServiceRequestID()
	classified.RetryAfter = sdk.HTTPResponse{Header: sdk.Header(response.Response.Header)}.RetryAfter()
	return &classified
}

// pages gives all of a listing, or fails. The SDK's own paginators can end quietly when a token repeats.
// The token is the input's own field.
func pages[Input, Output, Options, T any](
	operation func(context.Context, *Input, ...func(*Options)) (*Output, error),
	input *Input,
	token **string,
	read func(*Output) (items []T, next *string),
) ([]T, error) {
	return sdk.ByToken(func(current string) ([]T, string, error) {
		if current != "" {
			*token = &current
		}
		output, err := operation(ctx, input)
		if err != nil {
			return nil, "", classify(err)
		}
		items, next := read(output)
		return items, aws.ToString(next), nil
	})
}

func filter(name string, values ...string) []ec2types.Filter {
	return []ec2types.Filter{{Name: &name, Values: values}}
}

func providerID(zone, instanceID string) string { return "aws:///" + zone + "/" + instanceID }
