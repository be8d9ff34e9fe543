package fake

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"cloudplug.dev/sdk"
)

type node struct {
	Metadata struct {
		Name                string
		Labels, Annotations sdk.Labels
	}
	Spec   struct{ ProviderID string }
	Status struct {
		Conditions []struct{ Type, Status, Reason, Message string }
	}
}

func parseNode(text string) (n node, err error) {
	if err := json.Unmarshal([]byte(text), &n); err != nil {
		return n, sdk.Invalid.Errorf("Invalid", "this is not a Node: %v", err)
	}
	return n, nil
}

func (c *call) mayReadNodes() error {
	if c.world.Nodes == nil || c.mode == ungranted {
		return c.refuse(sdk.Invalid, "ClusterDenied", "the Provider has no grant on Nodes")
	}
	return nil
}

func (c *call) eachNode(visit func(name string, n node)) error {
	if err := c.mayReadNodes(); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(c.world.Nodes)) {
		n, err := parseNode(c.world.Nodes[name])
		if err != nil {
			return err
		}
		visit(name, n)
	}
	return nil
}

func (c *call) ListNodes(selector string) (nodes []sdk.Node, err error) {
	err = c.eachNode(func(name string, n node) {
		if matches(selector, n.Metadata.Labels) {
			nodes = append(nodes, sdk.Node{
				Name:        name,
				ProviderID:  n.Spec.ProviderID,
				Labels:      n.Metadata.Labels,
				Annotations: n.Metadata.Annotations,
				Owned:       c.world.ownedNodes[name],
			})
		}
	})
	return nodes, err
}

func matches(selector string, labels sdk.Labels) bool {
	for term := range strings.FieldsFuncSeq(selector, func(r rune) bool { return r == ',' }) {
		key, wanted, compares := strings.Cut(term, "=")
		value, present := labels[strings.Trim(key, "! ")]
		if holds := present && (!compares || value == wanted); holds == strings.Contains(key, "!") {
			return false
		}
	}
	return true
}

func (c *call) ListNodeConditions() (found []sdk.NodeCondition, err error) {
	err = c.eachNode(func(_ string, n node) {
		for _, it := range n.Status.Conditions {
			if it.Status == "True" && it.Type != "Ready" {
				condition := sdk.NodeCondition{ProviderID: n.Spec.ProviderID, Name: it.Type, Reason: it.Reason, Message: it.Message}
				found = append(found, condition)
			}
		}
	})
	return found, err
}

func (c *call) GetNode(name string) (string, error) {
	if err := c.mayReadNodes(); err != nil {
		return "", err
	}
	if text, ok := c.world.Nodes[name]; ok {
		return text, nil
	}
	return "", sdk.NotFound.Errorf("NotFound", "Node %s does not exist", name)
}

func (c *call) ConfigMap(name string) (map[string]string, error) {
	if data, ok := c.world.ConfigMaps[name]; ok && c.mode != ungranted {
		return maps.Clone(data), nil
	}
	return nil, c.refuse(sdk.Invalid, "ClusterDenied", "the Provider has no grant on ConfigMap %s", name)
}

func (c *call) CreateNodes(nodes []string) []error {
	return c.writeNodes(nodes, func(text string) error {
		n, err := parseNode(text)
		if err != nil {
			return err
		}
		name := n.Metadata.Name
		if _, taken := c.world.Nodes[name]; taken {
			return sdk.Conflict.Errorf("AlreadyExists", "Node %s exists", name)
		}
		c.world.Nodes[name], c.world.ownedNodes[name] = text, true
		return nil
	})
}

func (c *call) DeleteNodes(names []string) []error {
	return c.writeNodes(names, func(name string) error {
		if _, exists := c.world.Nodes[name]; exists && !c.world.ownedNodes[name] {
			return c.refuse(sdk.Invalid, "ClusterDenied", "this Provider did not make Node %s", name)
		}
		delete(c.world.Nodes, name)
		delete(c.world.ownedNodes, name)
		return nil
	})
}

func (c *call) writeNodes(items []string, write func(string) error) []error {
	return sdk.Map(items, func(item string) error {
		if err := c.mayReadNodes(); err != nil {
			return err
		}
		if err := c.mayWrite("ClusterDenied", "changing a Node"); err != nil {
			return err
		}
		if err := write(item); err != nil {
			return err
		}
		c.effect = max(c.effect, accepted)
		return nil
	})
}
