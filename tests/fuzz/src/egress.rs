//! What a grant lets through, held against what a careless server might make of it.

use cloudplug_egress::{Grants, scrub};
use cloudplug_model::text::is_invisible;
use cloudplug_model::{Access, Grant, HttpRequest};
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde_json::{Value, json};
use url::{Host, Url, form_urlencoded};

use crate::{Target, lines};

/// A grant's URL, a method and a request's URL.
pub const URL: Target = Target {
    name: "url",
    check: url,
    examples: &[
        "https://api.example.com/v1/clusters/c1/\nGET\nhttps://api.example.com/v1/clusters/c1/pools/a.b?page=2",
        "https://api.example.com/v1\nDELETE\nhttps://API.example.com:443/v1/a%20b;c=d/%252e.x/",
        "http://[::1]:8080/%41\nhead\nhttp://[0::1]:8080/A/é",
        "http://127.0.0.1\nPUT\nhttp://0x7f.1/x",
    ],
};

fn url(text: &str) -> bool {
    let [granted, method, asked] = lines(text);
    let grant = Grant { url: granted.into(), ..Grant::default() };
    let Ok(grants) = Grants::new(&[grant]).inspect_err(|error| assert_printable(&error.to_string())) else {
        return false;
    };
    let request = HttpRequest { method: method.into(), url: asked.into(), ..HttpRequest::default() };
    if let Err(denial) = grants.judge(&request, Access::Write) {
        assert_printable(&denial.to_string());
        assert!(grants.judge(&request, Access::Read).is_err(), "a read may do more than a write");
        return false;
    }
    let (granted, asked) = (Url::parse(granted).unwrap(), Url::parse(asked).unwrap());
    assert_eq!(asked.origin(), granted.origin());
    assert_eq!((asked.username(), asked.password()), ("", None));
    assert!(!matches!(asked.host(), Some(Host::Ipv4(address)) if address.is_link_local()));
    for decodings in 1..=4 {
        let (path, prefix) = (resolve(asked.path(), decodings), resolve(granted.path(), decodings));
        assert!(path.starts_with(&prefix), "{path:?} is not below {prefix:?}");
    }
    if grants.judge(&request, Access::Read).is_ok() {
        assert!(["GET", "HEAD"].contains(&&*method.to_ascii_uppercase()), "a read may {method}");
    }
    true
}

/// As a server would that is behind proxies, takes `\` for `/`, and drops parameters and final spaces.
fn resolve(path: &str, decodings: usize) -> Vec<String> {
    let decode = |path: String, _| percent_decode_str(&path).decode_utf8_lossy().into_owned();
    let (path, mut resolved) = ((0..decodings).fold(path.to_owned(), decode), Vec::new());
    for segment in path.split(['/', '\\']) {
        match segment.split([';', '\0']).next().unwrap_or_default().trim_end_matches(' ') {
            "" | "." => {}
            ".." => _ = resolved.pop(),
            name => resolved.push(name.to_owned()),
        }
    }
    resolved
}

fn assert_printable(message: &str) {
    assert!(!message.contains(is_invisible), "{message:?}");
}

/// A query, a body, and headers.
pub const ACTION: Target = Target {
    name: "action",
    check: action,
    examples: &[
        "page=Action\n{\"Limit\": 1, \"Actions\": \"Run\"}\nx-tc-action:DescribeZones\ncontent-type:application/json",
        "a=1&ction=Run\nactio=Run&b=%41\nX-TC-Action: DescribeZones\nx-tc-actio:Run",
    ],
};

fn action(text: &str) -> bool {
    const HEADER: &str = "x-tc-action";
    let [query, body, headers] = lines(text);
    let grant = json!({"url": "https://cvm.example.com", "credential": {"scheme": "tencent", "secret": "s"}});
    let grants = Grants::new(&[serde_json::from_value(grant).unwrap()]).unwrap();
    let headers = headers.lines().filter_map(|line| line.split_once(':'));
    let request = HttpRequest {
        method: "POST".into(),
        url: format!("https://cvm.example.com/?{query}"),
        headers: headers.map(|(name, value)| (name.into(), value.into())).collect(),
        body: body.into(),
    };
    if grants.judge(&request, Access::Read).is_err() {
        return false;
    }

    let mut fields = request.headers.clone();
    fields.retain(|(name, _)| name.to_ascii_lowercase().replace('_', "-") == HEADER);
    assert_eq!(fields.len(), 1);
    let json = serde_json::from_str::<Value>(body).ok().and_then(|body| body.as_object().cloned());
    let form = if json.is_some() { "" } else { body };
    fields.extend([query, form].iter().flat_map(|text| form_urlencoded::parse(text.as_bytes()).into_owned()));
    fields.extend(json.into_iter().flatten().map(|(name, value)| (name, value.to_string())));
    for (name, value) in fields {
        let names_one = ["action", HEADER].contains(&&*name.to_ascii_lowercase().replace('_', "-"));
        let reads = ["Describe", "List"].iter().any(|verb| value.trim().starts_with(verb));
        assert!(!names_one || reads, "a read may ask for {name}={value}");
    }
    true
}

/// Where the grant looks, a method, a path with its query, a body, and headers.
pub const PLACE: Target = Target {
    name: "place",
    check: place,
    examples: &[
        "aws\nPOST\n\nAction=DescribeZones&ction=Run\ncontent-type:application/x-www-form-urlencoded; charset=utf-8",
        "aws\nGET\n?Action=ListZones&Actio=Run;a=b\n\nx-amz-targe:A.Run",
        "aws\nPOST\n\n{\"Actions\": \"Run\"}\nx-amz-target:Ec2.ListZones",
        "parameter\nGET\nv1?a=%41&Action=ListZones&ction[]=Run\n\n",
        "path\nPOST\ngroups/Run/a:ListMembers?ction=Run\n{}\n",
    ],
};

fn place(text: &str) -> bool {
    const ORIGIN: &str = "https://api.example.com/";
    let [place, method, path, body, headers] = lines(text);
    let mut grant = json!({"url": ORIGIN, "readActions": ["Describe*", "List*"]});
    match place {
        "aws" => grant["credential"] = json!({"scheme": "aws", "secret": "s"}),
        "path" => grant["actionIn"] = json!({"path": true}),
        _ => grant["actionIn"] = json!({"parameter": "Action"}),
    }
    let mut granted: Vec<Grant> = vec![serde_json::from_value(grant).unwrap()];
    let headers = headers.lines().filter_map(|line| line.split_once(':'));
    let request = HttpRequest {
        method: method.into(),
        url: format!("{ORIGIN}{path}"),
        headers: headers.map(|(name, value)| (name.into(), value.into())).collect(),
        body: body.into(),
    };
    if let Err(denial) = Grants::new(&granted).unwrap().judge(&request, Access::Read) {
        assert_printable(&denial.to_string());
        if let Some((_, printed)) = denial.message.rsplit_once("spec.egress: ").filter(|_| path.len() < 300) {
            granted.push(serde_json::from_str(printed).unwrap());
            Grants::new(&granted).unwrap().judge(&request, Access::Read).expect("the printed grant works");
        }
        return false;
    }

    // Every action that some server could find.
    let url = Url::parse(&request.url).unwrap();
    let json = serde_json::from_str::<Value>(body).ok().and_then(|body| body.as_object().cloned());
    let forms = [url.query().unwrap_or_default(), if json.is_some() { "" } else { body }];
    let pairs = forms
        .iter()
        .flat_map(|form| form.split(';'))
        .flat_map(|form| form_urlencoded::parse(form.as_bytes()));
    let mut fields = Vec::from_iter(pairs.map(|(name, value)| (name.into_owned(), value.into_owned())));
    fields.extend(json.into_iter().flatten().map(|(name, value)| (name, value.to_string())));
    fields.retain(|(name, _)| {
        name.split('[').next().unwrap_or_default().trim_ascii().eq_ignore_ascii_case("action")
    });
    let mut actions = Vec::from_iter(fields.into_iter().map(|(_, value)| value));
    let targets = request
        .headers
        .iter()
        .filter(|(name, _)| name.replace('_', "-").eq_ignore_ascii_case("x-amz-target"));
    actions.extend(targets.filter_map(|(_, value)| Some(value.trim().rsplit('.').next()?.to_owned())));
    if place == "path" {
        actions
            .extend(resolve(url.path(), 2).pop().and_then(|last| Some(last.rsplit(':').next()?.to_owned())));
    }
    match &actions[..] {
        [] => assert!(["GET", "HEAD"].contains(&&*method.to_ascii_uppercase()), "a read may {method}"),
        [action] => {
            assert!(action.starts_with("Describe") || action.starts_with("List"), "a read may {action}")
        }
        more => panic!("a request may name {more:?}"),
    }
    true
}

/// A secret, and the text before and after its echo.
pub const ECHO: Target = Target {
    name: "echo",
    check: echo,
    examples: &[
        "k3y/With+Signs=&\n{\"message\": \"bad key \\\"\n\\\" %2\"}",
        "é \"pass\\word\"\n<p>&amp;\n&#",
    ],
};

fn echo(text: &str) -> bool {
    let [secret, before, after] = lines(text);
    if secret.len() < 6 || secret.contains(['[', ']']) || "redacted".contains(secret) {
        return false;
    }
    let quoted = |text: &str| {
        let quoted = json!(text).to_string();
        quoted[1..quoted.len() - 1].to_owned()
    };
    let percent = |text: &str| utf8_percent_encode(text, NON_ALPHANUMERIC).to_string();
    let spellings = [
        secret.to_owned(),
        quoted(secret),
        percent(secret),
        percent(&percent(secret)),
        form_urlencoded::byte_serialize(secret.as_bytes()).collect(),
        secret.replace('&', "&amp;").replace('<', "&lt;").replace('"', "&quot;"),
    ];
    for spelling in spellings {
        let clean = scrub(format!("{before}{spelling}{after}").into_bytes(), &[secret]);
        let clean = String::from_utf8(clean).expect("text stays text");
        assert!(clean.contains("[redacted]") && !clean.contains(&spelling), "{spelling:?} is in {clean:?}");
    }
    true
}
