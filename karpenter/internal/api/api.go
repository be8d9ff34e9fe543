// Package api holds cloudplug's objects, as far as this program reads them. It never writes one.
package api

import (
	"slices"

	"github.com/awslabs/operatorpkg/status"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
)

const (
	// CatalogLabel is on each ConfigMap in which the host publishes a catalog.
	CatalogLabel = "cloudplug.dev/catalog"
	// DeletionReasonAnnotation says why the host deleted a claim.
	DeletionReasonAnnotation = "cloudplug.dev/deletion-reason"
	// NeedsReplacement is the host's condition on a claim whose machine should be replaced.
	NeedsReplacement = "NeedsReplacement"
	// HostLease is the name of the Lease that the leading host holds.
	HostLease = "cloudplug"
)

// Karpenter looks kinds up in the global scheme.
func init() {
	version := schema.GroupVersion{Group: "cloudplug.dev", Version: "v1alpha1"}
	metav1.AddToGroupVersion(scheme.Scheme, version)
	scheme.Scheme.AddKnownTypes(version, &NodeClass{}, &NodeClassList{}, &Provider{}, &ProviderList{})
}

// NodeClass names a Provider, and holds its cloud's settings for new machines.
type NodeClass struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Provider string `json:"provider"`
	} `json:"spec"`
	Status struct {
		Catalog struct {
			ConfigMap string `json:"configMap"`
		} `json:"catalog"`
		Conditions []status.Condition `json:"conditions"`
	} `json:"status"`
}

func (c *NodeClass) GetConditions() []status.Condition    { return c.Status.Conditions }
func (c *NodeClass) SetConditions(all []status.Condition) { c.Status.Conditions = all }
func (c *NodeClass) StatusConditions() status.ConditionSet {
	return status.NewReadyConditions().For(c)
}

func (c *NodeClass) DeepCopyObject() runtime.Object {
	clone := *c
	clone.ObjectMeta = *c.ObjectMeta.DeepCopy()
	clone.Status.Conditions = slices.Clone(c.Status.Conditions)
	return &clone
}

// Provider is one plugin with one cloud account.
type Provider struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Paused       bool `json:"paused"`
		DryRun       bool `json:"dryRun"`
		ExchangeRate struct {
			Currency string  `json:"currency"`
			Rate     float64 `json:"rate"`
		} `json:"exchangeRate"`
	} `json:"spec"`
	Status struct {
		Activity struct {
			ReportedAt metav1.Time `json:"reportedAt"`
		} `json:"activity"`
		Conditions []metav1.Condition `json:"conditions"`
	} `json:"status"`
}

func (p *Provider) DeepCopyObject() runtime.Object {
	clone := *p
	clone.ObjectMeta = *p.ObjectMeta.DeepCopy()
	clone.Status.Conditions = slices.Clone(p.Status.Conditions)
	return &clone
}

// NodeClassList is a list of NodeClasses.
type NodeClassList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []NodeClass `json:"items"`
}

func (l *NodeClassList) DeepCopyObject() runtime.Object {
	return &NodeClassList{l.TypeMeta, *l.ListMeta.DeepCopy(), cloneItems(l.Items)}
}

// ProviderList is a list of Providers.
type ProviderList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []Provider `json:"items"`
}

func (l *ProviderList) DeepCopyObject() runtime.Object {
	return &ProviderList{l.TypeMeta, *l.ListMeta.DeepCopy(), cloneItems(l.Items)}
}

func cloneItems[T any, P interface {
	*T
	runtime.Object
}](items []T) []T {
	clones := make([]T, len(items))
	for i := range items {
		clones[i] = *P(&items[i]).DeepCopyObject().(P)
	}
	return clones
}
