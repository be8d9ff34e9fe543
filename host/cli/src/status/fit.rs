//! Whether a group's next Node could run a pod, by its labels, taints and size. The scheduler checks more.

use cloudplug_api::NodeTemplate;
use cloudplug_model::{Pairs, Quantity};
use k8s_openapi::api::core::v1::{Container, NodeSelectorRequirement, NodeSelectorTerm, PodSpec, Toleration};
use serde_json::json;

/// The first reason why it could not.
pub fn misfit(pod: &PodSpec, node: &NodeTemplate) -> Option<String> {
    by_labels(pod, &node.labels).or_else(|| by_taints(pod, node)).or_else(|| by_size(pod, node))
}

fn by_labels(pod: &PodSpec, labels: &Pairs) -> Option<String> {
    if let Some((key, value)) =
        pod.node_selector.iter().flatten().find(|(key, value)| labels.get(*key) != Some(value))
    {
        return Some(format!("it lacks the label {key}={value}"));
    }
    let required = pod
        .affinity
        .as_ref()?
        .node_affinity
        .as_ref()?
        .required_during_scheduling_ignored_during_execution
        .as_ref()?;
    let matches =
        |term: &NodeSelectorTerm| term.match_expressions.iter().flatten().all(|it| holds(it, labels));
    (!required.node_selector_terms.iter().any(matches))
        .then(|| "its labels do not match the pod's node affinity".into())
}

fn holds(
    NodeSelectorRequirement { key, operator, values }: &NodeSelectorRequirement,
    labels: &Pairs,
) -> bool {
    let (label, values) = (labels.get(key), values.as_deref().unwrap_or_default());
    let number = |text: Option<&String>| text?.parse::<i64>().ok();
    let numbers = number(label).zip(number(values.first()));
    match operator.as_str() {
        "In" => label.is_some_and(|label| values.contains(label)),
        "NotIn" => label.is_none_or(|label| !values.contains(label)),
        "Exists" => label.is_some(),
        "DoesNotExist" => label.is_none(),
        "Gt" => numbers.is_some_and(|(label, bound)| label > bound),
        "Lt" => numbers.is_some_and(|(label, bound)| label < bound),
        _ => true,
    }
}

fn by_taints(pod: &PodSpec, node: &NodeTemplate) -> Option<String> {
    let taint = node.taints.iter().find(|taint| {
        let effect = json!(taint.effect);
        let tolerates = |it: &Toleration| {
            let [key, value, tolerated] =
                [&it.key, &it.value, &it.effect].map(|text| text.as_deref().unwrap_or_default());
            let any_value = it.operator.as_deref() == Some("Exists");
            (key.is_empty() || key == taint.key)
                && (any_value || value == taint.value)
                && (tolerated.is_empty() || effect == tolerated)
        };
        effect != "PreferNoSchedule" && !pod.tolerations.iter().flatten().any(tolerates)
    })?;
    Some(format!("the pod does not tolerate its taint {}", taint.key))
}

fn by_size(pod: &PodSpec, node: &NodeTemplate) -> Option<String> {
    let requests =
        |container: &Container| container.resources.clone().and_then(|it| it.requests).unwrap_or_default();
    let amount = |text: &str| text.parse::<Quantity>().map_or(0.0, Quantity::as_f64);
    let (containers, inits) = (&pod.containers, pod.init_containers.as_deref().unwrap_or_default());
    containers.iter().chain(inits).flat_map(|it| requests(it).into_keys()).find_map(|resource| {
        let of = |container: &Container| requests(container).get(&resource).map_or(0.0, |it| amount(&it.0));
        let needed = inits.iter().map(of).fold(containers.iter().map(of).sum(), f64::max);
        let allocatable = node.allocatable.get(&resource).map_or("0", String::as_str);
        (needed > amount(allocatable))
            .then(|| format!("it has {allocatable} of {resource}, and the pod requests more"))
    })
}
