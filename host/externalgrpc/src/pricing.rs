//! Prices for Cluster Autoscaler's `price` expander, which compares each group's Nodes with the pods they would run.

use std::collections::BTreeMap;
use std::sync::Arc;

use cloudplug_fleet::{Fleet, GroupView, NoExchangeRate};
use cloudplug_model::text::{CODE_BYTES, printable};
use cloudplug_model::{NodeShape, Quantity, names};
use prost::Message;
use prost_types::Timestamp;
use tonic::Status;

use crate::proto::{FullNode, NodePriceRequest, PodPriceRequest, UnlabelledNode, kubernetes};
use crate::template::GROUP_ANNOTATION;

/// The hourly price of a group whose real one cannot be compared. With an error in its place, the expander would
/// never choose the group, even for a pod that fits no other.
const LAST_RESORT: f64 = 1e15;

pub(crate) fn of_node(fleet: &Fleet, request: NodePriceRequest) -> Result<f64, Status> {
    let hours = hours(request.start.or(request.kube_start), request.end.or(request.kube_end))?;
    let undecodable = |error| Status::invalid_argument(format!("cannot decode the Node: {error}"));
    let node = UnlabelledNode::decode(&*request.node).map_err(undecodable)?;
    // The Node is a real one, our template, or the client's memory of one that is gone.
    let of_template = || fleet.group(node.annotations.get(GROUP_ANNOTATION)?);
    let view = match fleet.group_of(&node.provider_id).or_else(of_template) {
        Some(group) => group.view(),
        None => most_alike(fleet, &FullNode::decode(&*request.node).map_err(undecodable)?),
    };
    let price = view.and_then(|view| hourly_price(fleet, &view)).ok_or_else(|| {
        let name = printable(&node.name, CODE_BYTES);
        Status::not_found(format!("no price is known for Node {name}; see cloudplug catalog"))
    })?;
    Ok(price.unwrap_or(LAST_RESORT) * hours)
}

/// The capacity of some group's Nodes, and the lowest hourly price of any that have it.
pub(crate) type Offer = (Capacity, f64);
type Capacity = BTreeMap<String, Quantity>;

pub(crate) fn offers(fleet: &Fleet) -> Arc<[Offer]> {
    let views: Vec<_> = fleet.views().collect();
    let mut lowest = BTreeMap::new();
    for view in &views {
        if let (Ok(shape), Some(Ok(price))) = (&view.template, hourly_price(fleet, view)) {
            lowest.entry(&shape.capacity).and_modify(|lowest| *lowest = price.min(*lowest)).or_insert(price);
        }
    }
    lowest.into_iter().map(|(capacity, price)| (capacity.clone(), price)).collect()
}

/// A pod costs its share of the cheapest Node that could run it. One that fits none costs nothing.
pub(crate) fn of_pod(offers: &[Offer], request: PodPriceRequest) -> Result<f64, Status> {
    let hours = hours(request.start.or(request.kube_start), request.end.or(request.kube_end))?;
    let encoded = if request.pod.is_empty() { request.kube_pod } else { request.pod };
    let pod = kubernetes::Pod::decode(&encoded[..])
        .map_err(|error| Status::invalid_argument(format!("cannot decode the pod: {error}")))?;
    let requests = requests(pod)?;
    let costs = offers.iter().filter_map(|(capacity, price)| Some(share(&requests, capacity)? * price));
    Ok(costs.min_by(f64::total_cmp).unwrap_or_default() * hours)
}

fn hourly_price(fleet: &Fleet, view: &GroupView) -> Option<Result<f64, NoExchangeRate>> {
    let provider = fleet.provider(&view.key.provider)?;
    let price = provider.hourly_price(view.group.placement.as_ref()?)?;
    Some(fleet.exchange_rate(&provider).map(|rate| price * rate))
}

/// Of the groups with the Node's instance type, the one whose template shares the most labels with it.
fn most_alike(fleet: &Fleet, node: &FullNode) -> Option<Arc<GroupView>> {
    let instance_type = node.labels.get(names::INSTANCE_TYPE)?;
    let likeness = |shape: &NodeShape| {
        let shared = shape.labels.iter().filter(|(key, value)| node.labels.get(*key) == Some(value));
        (shape.labels.get(names::INSTANCE_TYPE) == Some(instance_type)).then(|| shared.count())
    };
    let alike = fleet.views().filter_map(|view| Some((likeness(view.template.as_ref().ok()?)?, view)));
    alike.max_by_key(|(shared, _)| *shared).map(|(_, view)| view)
}

fn hours(start: Option<Timestamp>, end: Option<Timestamp>) -> Result<f64, Status> {
    let seconds = |time: Timestamp| time.seconds as f64 + f64::from(time.nanos) / 1e9;
    let span = start.zip(end).map(|(start, end)| seconds(end) - seconds(start)).filter(|span| *span >= 0.0);
    Ok(span.ok_or_else(|| Status::invalid_argument("give a start, and an end that is not before it"))?
        / 3600.0)
}

fn requests(pod: kubernetes::Pod) -> Result<BTreeMap<String, f64>, Status> {
    let mut sums = BTreeMap::new();
    let containers = pod.spec.unwrap_or_default().containers;
    for (name, amount) in containers.into_iter().filter_map(|c| c.resources).flat_map(|r| r.requests) {
        let amount: Quantity = (amount.text.parse())
            .map_err(|error| Status::invalid_argument(printable(&format!("{error}"), CODE_BYTES)))?;
        *sums.entry(name).or_default() += amount.as_f64();
    }
    Ok(sums)
}

/// The largest part of any one resource that the pod takes. None if it does not fit.
fn share(requests: &BTreeMap<String, f64>, capacity: &Capacity) -> Option<f64> {
    requests.iter().filter(|(_, amount)| **amount > 0.0).try_fold(0.0, |largest: f64, (name, amount)| {
        let part = amount / capacity.get(name)?.as_f64();
        (part <= 1.0).then_some(largest.max(part))
    })
}
