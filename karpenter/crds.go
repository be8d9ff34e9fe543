package main

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/karpenter/pkg/apis"
)

const (
	managedByLabel = "app.kubernetes.io/managed-by"
	program        = "cloudplug-karpenter"
)

var costColumn = apiextensionsv1.CustomResourceColumnDefinition{
	Name: "Cost/h", Type: "string", JSONPath: `.metadata.annotations.cloudplug\.dev/hourly-cost`,
}

// installCRDs applies the CRDs that come with Karpenter's module. One that another Karpenter has installed stays as it is.
func installCRDs(ctx context.Context, kube client.Client) error {
	if err := apiextensionsv1.AddToScheme(kube.Scheme()); err != nil {
		return err
	}
	for _, crd := range apis.CRDs {
		if err := install(ctx, kube, crd.DeepCopy()); err != nil {
			return fmt.Errorf("installing the CRD %s: %w", crd.Name, err)
		}
	}
	return nil
}

func install(ctx context.Context, kube client.Client, crd *apiextensionsv1.CustomResourceDefinition) error {
	var stored apiextensionsv1.CustomResourceDefinition
	err := kube.Get(ctx, client.ObjectKeyFromObject(crd), &stored)
	if client.IgnoreNotFound(err) != nil {
		return err
	}
	// The host's own NodeClaim CRD has its category, and lacks fields that Karpenter needs.
	isOurs := stored.Labels[managedByLabel] == program || slices.Contains(stored.Spec.Names.Categories, "cloudplug")
	if err == nil && !isOurs {
		log.FromContext(ctx).Info("using a CRD that something else has installed", "name", crd.Name)
		return nil
	}
	crd.Labels = map[string]string{managedByLabel: program}
	if crd.Spec.Names.Kind == "NodeClaim" {
		columns := &crd.Spec.Versions[0].AdditionalPrinterColumns
		*columns = append(*columns, costColumn)
	}
	manifest, err := json.Marshal(crd)
	if err != nil {
		return err
	}
	if err := kube.Patch(ctx, crd, client.RawPatch(types.ApplyPatchType, manifest), client.FieldOwner(program), client.ForceOwnership); err != nil {
		return err
	}
	// Discovery lists the kind some time after the CRD is stored.
	kind := schema.GroupKind{Group: crd.Spec.Group, Kind: crd.Spec.Names.Kind}
	return wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		_, err := kube.RESTMapper().RESTMapping(kind, crd.Spec.Versions[0].Name)
		return err == nil, nil
	})
}
