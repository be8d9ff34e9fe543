//! Mini has no SDK to check it with, so these hold it to `docs/mini.md`.

use cloudplug_sim::{GroupSpec, Mini, SimulatedCloud, Stage};
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use crate::http;

fn request(cloud: &SimulatedCloud, method: Method, path: &str) -> RequestBuilder {
    http().request(method, format!("{}/v1/{path}", cloud.origin())).bearer_auth(cloud.credential("value"))
}

async fn answer(request: RequestBuilder) -> (u16, Value) {
    let response = request.send().await.unwrap();
    (response.status().as_u16(), response.json().await.unwrap_or_default())
}

#[tokio::test]
async fn a_server_is_bought_once_for_each_key_and_listed_late() {
    let cloud = SimulatedCloud::start(Mini, None).await.unwrap();
    let buy = |zone: &str| {
        let order = json!({"name": "web", "type": "small", "zone": zone});
        answer(request(&cloud, Method::POST, "servers").header("idempotency-key", "k").json(&order))
    };
    cloud.hold(Stage::Listing);
    let (status, server) = buy("north").await;
    assert_eq!((status, &buy("north").await.1["id"]), (201, &server["id"]));
    assert_eq!(buy("south").await.1["error"]["code"], "invalid");
    assert_eq!(answer(request(&cloud, Method::GET, "servers")).await.1["servers"], json!([]));

    let path = format!("servers/{}", server["id"].as_str().unwrap());
    assert_eq!(answer(request(&cloud, Method::GET, &path)).await.1["status"], "building");
    cloud.release(Stage::Listing);
    assert_eq!(answer(request(&cloud, Method::DELETE, &path)).await.0, 204);
    assert_eq!(answer(request(&cloud, Method::GET, &path)).await.1["error"]["code"], "no_such_server");
}

#[tokio::test]
async fn listings_are_paged_and_strict() {
    let cloud = SimulatedCloud::start(Mini, None).await.unwrap();
    cloud.add_group(GroupSpec::new("others", "small").bounds(0, 25).size(25)).unwrap();
    let list = async |query: &str| answer(request(&cloud, Method::GET, &format!("servers?{query}"))).await;
    let (_, first) = list("").await;
    let cursor = first["next"].as_str().unwrap();
    let (_, last) = list(&format!("cursor={}", cursor.replace("+&", "%2B%26"))).await;
    assert_eq!([&first, &last].map(|page| page["servers"].as_array().unwrap().len()), [20, 5]);
    assert!(last["next"].is_null());
    for query in [&format!("cursor={cursor}"), "limit=0", "tag=x"] {
        assert_eq!(list(query).await.0, 400, "{query}");
    }
    assert_eq!(answer(http().get(cloud.origin() + "/v1/types")).await.0, 401);
}

/// With the path of its group `workers`, of two servers.
async fn with_workers() -> (SimulatedCloud, String) {
    let cloud = SimulatedCloud::start(Mini, None).await.unwrap();
    cloud.add_group(GroupSpec::new("workers", "small").bounds(1, 5).size(2).label("role", "worker")).unwrap();
    let path = format!("groups/{}", cloud.group("workers").unwrap().id);
    (cloud, path)
}

async fn get(cloud: &SimulatedCloud, path: &str) -> Value {
    answer(request(cloud, Method::GET, path)).await.1
}

async fn members(cloud: &SimulatedCloud, group: &str) -> Vec<Value> {
    let page = get(cloud, &group.replace("groups/", "servers?group=")).await;
    page["servers"].as_array().unwrap().clone()
}

#[tokio::test]
async fn groups_and_single_servers_are_told_apart() {
    let (cloud, path) = with_workers().await;
    let order = json!({"name": "web", "type": "small", "zone": "north", "tags": {"owner": "me"}});
    let (_, single) = answer(request(&cloud, Method::POST, "servers").json(&order)).await;
    assert_eq!(single.get("group"), Some(&Value::Null));

    let id = cloud.group("workers").unwrap().id;
    let group = json!({
        "id": id, "name": "workers", "type": "small", "zone": "north", "size": 2, "minSize": 1, "maxSize": 5,
        "busy": false, "fault": null, "nodeLabels": {"role": "worker"},
    });
    assert_eq!(get(&cloud, &path).await, group);
    assert_eq!(get(&cloud, "groups?limit=1").await, json!({"groups": [group], "next": null}));
    let marks = members(&cloud, &path).await.into_iter().map(|it| json!([it["group"], it["tags"]]));
    assert_eq!(Vec::from_iter(marks), vec![json!([id, {}]); 2]);

    let hidden = &cloud.machines()[2].group_id;
    for path in [format!("groups/{hidden}"), format!("servers?group={hidden}")] {
        assert_eq!(get(&cloud, &path).await["error"]["code"], "no_such_group");
    }
}

#[tokio::test]
async fn a_resize_needs_the_present_size_and_drops_empty_slots_first() {
    let (cloud, path) = with_workers().await;
    let resize = |size: u32, expected: u32| {
        answer(request(&cloud, Method::PATCH, &path).json(&json!({"size": size, "expectedSize": expected})))
    };
    assert_eq!(resize(3, 1).await.1["error"]["code"], "conflict");
    assert_eq!((resize(0, 2).await.0, resize(6, 2).await.0), (400, 400));
    let (_, grown) = resize(3, 2).await;
    assert_eq!((&grown["size"], &grown["busy"]), (&json!(3), &json!(true)));
    let before = members(&cloud, &path).await;
    assert_eq!(before.len(), 3);

    cloud.sell_out("small").unwrap();
    resize(5, 3).await;
    assert_eq!(get(&cloud, &path).await["fault"]["code"], "out_of_stock");
    assert_eq!(members(&cloud, &path).await, before);
    assert_eq!(resize(3, 5).await.1["fault"], Value::Null);
    assert_eq!(members(&cloud, &path).await, before);
    resize(1, 3).await;
    assert_eq!(members(&cloud, &path).await.len(), 1);
}

#[tokio::test]
async fn a_removal_takes_exactly_the_members_named() {
    let (cloud, path) = with_workers().await;
    let remove = |servers: Value, expected: u32| {
        let body = json!({"servers": servers, "expectedSize": expected});
        answer(request(&cloud, Method::POST, &format!("{path}/remove")).json(&body))
    };
    let before = members(&cloud, &path).await;
    let (first, second) = (&before[0]["id"], &before[1]["id"]);
    assert_eq!(remove(json!([first]), 3).await.0, 409);
    for servers in [json!(["srv-none"]), json!([first, first]), json!([first, second])] {
        assert_eq!(remove(servers, 2).await.0, 400);
    }
    assert_eq!(remove(json!([second]), 2).await.1["size"], 1);
    assert_eq!(members(&cloud, &path).await, before[..1]);

    answer(request(&cloud, Method::DELETE, &format!("servers/{}", first.as_str().unwrap()))).await;
    let replaced = members(&cloud, &path).await;
    assert!(replaced.len() == 1 && replaced[0]["id"] != *first, "{replaced:?}");
}
