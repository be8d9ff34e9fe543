//! Grants for APIs whose requests name an action.

use cloudplug_model::Access::{Read, Write};
use cloudplug_model::{Access, Grant, HttpRequest, Outcome};
use serde_json::{Value, json};

use super::rig::{grants, request};
use crate::Grants;

const FORM: (&str, &str) = ("Content-Type", "application/x-www-form-urlencoded; charset=utf-8");
const EC2: &str = "https://ec2.eu-west-1.amazonaws.com/";
const GROUPS: &str = "https://compute.googleapis.com/compute/v1/projects/p/zones/z/instanceGroupManagers";

fn post(url: &str, headers: &[(&str, &str)], body: &str) -> HttpRequest {
    HttpRequest { body: body.into(), ..request("POST", url, headers) }
}

fn get(url: &str) -> HttpRequest {
    request("GET", url, &[])
}

fn judge(granted: &[Grant], request: &HttpRequest, access: Access) -> Outcome<Access> {
    Grants::new(granted).unwrap().judge(request, access)
}

fn aws(url: &str) -> Value {
    json!({"url": url, "credential": {"scheme": "aws", "secret": "keys"}})
}

#[test]
fn the_action_decides_what_is_a_read_and_the_method_does_not() {
    let by = |place: Value| json!({"url": EC2, "actionIn": place, "readActions": ["list*", "vm.show"]});
    let target = |name| [("X-Amz-Target", name), ("Content-Type", "application/x-amz-json-1.1")];
    for (grant, request, expected) in [
        (aws(EC2), post(EC2, &[FORM], "Action=DescribeInstances&Version=1"), Read),
        (aws(EC2), post(EC2, &[FORM], "Version=1&Action=RunInstances"), Write),
        (aws(EC2), get(&format!("{EC2}?Action=TerminateInstances")), Write),
        (aws(EC2), post(EC2, &target("AmazonSQS.ListQueues"), "{}"), Read),
        (aws(EC2), post(EC2, &target("List.DeleteQueue"), "{}"), Write),
        (aws(EC2), get(&format!("{EC2}clusters/c1")), Read),
        (aws(EC2), post(&format!("{EC2}clusters"), &[], "{}"), Write),
        (by(json!({"parameter": "command"})), get(&format!("{EC2}?command=listZones&action=allow")), Read),
        (by(json!({"parameter": "command"})), get(&format!("{EC2}?command=destroy")), Write),
        (by(json!({"header": "X-Call"})), post(EC2, &[("x-call", "vm.show")], ""), Read),
        (by(json!({"header": "X-Call"})), request("DELETE", EC2, &[("x-call", "vm.show")]), Write),
        (by(json!({"header": "X-Call"})), post(&format!("{EC2}vms"), &[("x-call", "vm.show")], ""), Write),
        (by(json!({"path": true})), post(&format!("{EC2}groups/g/listInstances"), &[], ""), Read),
        (by(json!({"path": true})), post(&format!("{EC2}groups/g:listInstances"), &[], ""), Read),
        (by(json!({"path": true})), post(&format!("{EC2}groups/list-g:resize"), &[], ""), Write),
        (by(json!({"path": true})), get(&format!("{EC2}vm.destroy")), Write),
        (json!({"url": EC2, "actionIn": {"path": true}}), post(&format!("{EC2}vms/ListA"), &[], ""), Write),
    ] {
        let granted = grants([grant]);
        assert_eq!(judge(&granted, &request, Write), Ok(expected), "{request:?}");
        assert_eq!(judge(&granted, &request, Read).is_ok(), expected == Read, "{request:?}");
    }
}

#[test]
fn a_request_that_could_be_read_two_ways_is_refused_with_no_grant_to_paste() {
    let form = |body: &str| post(EC2, &[FORM], &format!("Action=DescribeInstances{body}"));
    let typed = |content_type| post(EC2, &[("Content-Type", content_type)], "Action=DescribeInstances");
    let mut requests = Vec::from(
        [
            "&Action=Run",
            "&action=Run",
            ";Action=Run",
            "&%41ction=Run",
            "&Action[]=Run",
            "&+Action+=Run",
            "&Operation=Run",
        ]
        .map(form),
    );
    requests.extend([
        post(&format!("{EC2}?Action=Run"), &[FORM], "Action=DescribeInstances"),
        post(EC2, &[FORM, ("X-Amz-Target", "Ec2.Run")], "Action=DescribeInstances"),
        post(EC2, &[("X-Amz-Target", "A.DescribeB"), ("x_amz_target", "A.Run")], ""),
        post(EC2, &[("X-Amz-Target", "A.DescribeB")], r#"{"Action": "Run"}"#),
        get(&format!("{EC2}?action=Run")),
        get(&format!("{EC2}?Action=DescribeA,Run")),
        HttpRequest { method: "GET".into(), ..form("") },
        typed("text/plain"),
        typed("multipart/form-data; boundary=a"),
        typed("application/x-www-form-urlencoded; charset=ibm037"),
    ]);
    for request in requests {
        let denial = judge(&grants([aws(EC2)]), &request, Write).unwrap_err();
        assert!(denial.is_denial() && !denial.message.contains("spec.egress"), "{request:?}: {denial}");
    }
}

#[test]
fn an_action_cannot_vouch_for_a_request_to_a_rest_api() {
    let mut grant = aws("https://eks.eu-west-1.amazonaws.com/");
    grant["actions"] = json!(["Describe*"]);
    for (method, path) in
        [("DELETE", "clusters/c1?"), ("POST", "clusters?"), ("POST", "?delete&"), ("DELETE", "?")]
    {
        let url = format!("https://eks.eu-west-1.amazonaws.com/{path}Action=DescribeCluster");
        judge(&grants([grant.clone()]), &request(method, &url, &[]), Write).unwrap_err();
    }
}

#[test]
fn every_denial_prints_a_grant_that_then_allows_the_request() {
    let google = json!({"url": GROUPS, "credential": {"scheme": "google", "machineRole": true}});
    let mut narrow = aws(EC2);
    narrow["actions"] = json!(["DescribeInstances"]);
    let by_parameter = json!({"url": EC2, "actionIn": {"parameter": "command"}});
    let alibaba = json!({"url": EC2, "credential": {"scheme": "alibaba", "secret": "keys"}});
    let other_service = "https://autoscaling.eu-west-1.amazonaws.com/";
    for (grant, request, access, expected) in [
        (
            &google,
            post(&format!("{GROUPS}/g/listManagedInstances"), &[], ""),
            Read,
            r#""actionIn":{"path":true}"#,
        ),
        (&google, get("https://container.googleapis.com/v1/clusters"), Read, r#""scheme":"google""#),
        (&google, post(EC2, &[FORM], "Action=DescribeImages"), Read, r#""actionIn":{"parameter":"Action"}"#),
        (&narrow, post(EC2, &[FORM], "Action=RunInstances"), Write, r#""actions":["RunInstances"]"#),
        (
            &narrow,
            post(EC2, &[FORM], "Action=GetConsoleOutput"),
            Read,
            r#""readActions":["GetConsoleOutput"]"#,
        ),
        (&narrow, post(other_service, &[FORM], "Action=DescribeTags"), Read, r#""scheme":"aws""#),
        (&narrow, post(&format!("{EC2}a/b"), &[FORM], "Action=DescribeInstances"), Read, "/a/b"),
        (&by_parameter, get(&format!("{EC2}status")), Read, "/status"),
        (&alibaba, post(&format!("{EC2}a"), &[("x-acs-action", "DescribeA")], ""), Read, "/a"),
    ] {
        let mut granted = grants([grant.clone()]);
        let denial = judge(&granted, &request, access).unwrap_err().message;
        let (_, printed) = denial.split_once("spec.egress: ").unwrap_or_else(|| panic!("{denial}"));
        assert!(printed.contains(expected), "{denial}");
        granted.push(serde_json::from_str(printed).unwrap());
        assert_eq!(judge(&granted, &request, access), Ok(access), "{denial}");
    }
}

#[test]
fn a_denial_never_advises_sending_a_credential_to_a_stranger() {
    for url in ["https://amazonaws.com.example/", "https://notamazonaws.com/", "http://sts.amazonaws.com/"] {
        let denial = judge(&grants([aws(EC2)]), &post(url, &[FORM], "Action=DescribeA"), Read).unwrap_err();
        assert!(denial.message.contains("spec.egress") && !denial.message.contains("credential"), "{denial}");
    }
}

#[test]
fn a_bad_place_is_named_with_its_fix() {
    for (place, fix) in [
        (json!({}), "exactly one"),
        (json!({"header": "X-A", "path": true}), "exactly one"),
        (json!({"header": "Host"}), "such as X-Action"),
        (json!({"parameter": "a b"}), "such as Action"),
    ] {
        let error = Grants::new(&grants([json!({"url": EC2, "actionIn": place})])).err().unwrap();
        assert!(error.problem.contains(fix), "{error}");
    }
}
