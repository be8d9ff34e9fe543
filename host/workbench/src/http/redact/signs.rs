//! What gives a secret away: its name, or its shape.

use crate::http::fold;

/// How the names of secrets end, in lower case and without punctuation.
const SECRET_NAMES: [&str; 43] = [
    "accesskey",
    "accountkey",
    "adminpass",
    "apikey",
    "assertion",
    "auth",
    "authkey",
    "authorization",
    "bearer",
    "clientkey",
    "cloudinit",
    "connectionstring",
    "consumerkey",
    "cookie",
    "credential",
    "customdata",
    "encryptionkey",
    "keydata",
    "keymaterial",
    "kubeconfig",
    "kubeenv",
    "masterkey",
    "passcode",
    "passphrase",
    "passwd",
    "password",
    "passworddata",
    "privatekey",
    "pwd",
    "rawkey",
    "rootpass",
    "secret",
    "secretbinary",
    "secretkey",
    "secretstring",
    "secretvalue",
    "sessionid",
    "sharedkey",
    "signature",
    "startupscript",
    "token",
    "userdata",
    "userscript",
];
/// These count only as a name's whole last word: `db_pass`, but not `bypass`.
const SECRET_WORDS: [&str; 9] = ["cred", "creds", "jwt", "otp", "pass", "pin", "psk", "pw", "sig"];
/// Tokens that only continue a listing, or mark a repeat.
const HARMLESS_TOKENS: [&str; 7] =
    ["clienttoken", "continu", "idempotency", "next", "pag", "requesttoken", "skip"];
/// Of Google's access tokens, refresh tokens and API keys, Keystone's tokens, and GitHub's and GitLab's.
const TOKEN_PREFIXES: [&str; 7] = ["ya29.", "1//0", "AIza", "gAAAAA", "ghp_", "github_pat_", "glpat-"];
const MIN_TOKEN_BYTES: usize = 20;

pub(super) fn is_secret_name(name: &str) -> bool {
    let folded = fold(name);
    let ends_with =
        |end| folded.ends_with(end) || folded.strip_suffix('s').is_some_and(|it| it.ends_with(end));
    (SECRET_NAMES.into_iter().any(ends_with) || SECRET_WORDS.contains(&last_word(name).as_str()))
        && !is_harmless_token(name)
}

pub(super) fn is_harmless_token(name: &str) -> bool {
    let name = fold(name);
    name.ends_with("token") && HARMLESS_TOKENS.iter().any(|part| name.contains(part))
}

/// Of `dbPass`, `DB_PASS` or `--pass=`, in lower case.
fn last_word(name: &str) -> String {
    let part =
        name.rsplit(|c: char| !c.is_ascii_alphanumeric()).find(|it| !it.is_empty()).unwrap_or_default();
    let hump = part.as_bytes().windows(2).rposition(|it| matches!(it, [b'a'..=b'z', b'A'..=b'Z']));
    part.get(hump.map_or(0, |at| at + 1)..).unwrap_or_default().to_ascii_lowercase()
}

/// The name by which a field is judged: its own, that of the secret that it is part of, or its tag's key.
pub(super) fn name_of<'a>(field: &'a str, parent: &'a str, label: Option<&'a str>) -> &'a str {
    match label {
        Some(label) if field.eq_ignore_ascii_case("value") && is_secret_name(label) => label,
        _ if is_secret_name(parent) && is_content(field) => parent,
        _ => field,
    }
}

/// A field that names the `value` beside it.
pub(super) fn is_label(field: &str) -> bool {
    ["key", "name"].iter().any(|label| field.eq_ignore_ascii_case(label))
}

/// In an object with a secret's name, the fields that only describe it stay, since plugins parse them.
fn is_content(field: &str) -> bool {
    let field = field.to_ascii_lowercase();
    !["expir", "type", "encoding", "enabled"].iter().any(|part| field.contains(part))
}

/// User data is a script, a cloud-init file or a gzip of either, whatever the plugin has wrapped it in.
pub(super) fn is_script_or_key(bytes: &[u8]) -> bool {
    [&b"#!/"[..], b"#cloud-config", b"\x1f\x8b\x08", b"Content-Type: multipart", b"MIME-Version:"]
        .iter()
        .any(|it| bytes.starts_with(it))
        || memchr::memmem::find(bytes, b"PRIVATE KEY-----").is_some()
}

/// A JWT, a Kubernetes bootstrap token, the id of an AWS key, or a token with its issuer's prefix.
pub(super) fn is_token(word: &str) -> bool {
    if word.len() < MIN_TOKEN_BYTES {
        return false;
    }
    let is_plain = |part: &str, length| {
        part.len() == length && part.bytes().all(|it| it.is_ascii_lowercase() || it.is_ascii_digit())
    };
    let is_bootstrap = word.split_once('.').is_some_and(|(id, secret)| {
        is_plain(id, 6) && is_plain(secret, 16) && secret.contains(|c: char| c.is_ascii_digit())
    });
    let is_aws = ["AKIA", "ASIA"].iter().any(|it| word.starts_with(it))
        && word.bytes().take(MIN_TOKEN_BYTES).all(|it| it.is_ascii_uppercase() || it.is_ascii_digit());
    let is_jwt = word.starts_with("eyJ") && word.matches('.').count() == 2;
    is_bootstrap || is_aws || is_jwt || TOKEN_PREFIXES.iter().any(|prefix| word.starts_with(prefix))
}

/// The password in each URL of the text, or the token that stands in place of a user.
pub(super) fn url_passwords(text: &str) -> impl Iterator<Item = &str> {
    text.split("://").skip(1).filter_map(|rest| {
        let url = rest.split(|c: char| c.is_whitespace() || "\"<>".contains(c)).next()?;
        let authority = url.split(['/', '?', '#']).next()?;
        // People leave a `/` or `#` in a password unescaped. Then what follows the colon is no port.
        let is_cut = authority.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_err());
        let (user, _) = authority.rsplit_once('@').or_else(|| url.split_once('@').filter(|_| is_cut))?;
        let token = Some(user).filter(|user| user.len() >= MIN_TOKEN_BYTES);
        user.split_once(':').map(|(_, password)| password).or(token).filter(|it| !it.is_empty())
    })
}

/// As a generated secret does, and as few names and ids do.
pub(super) fn looks_random(text: &str) -> bool {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '+').any(|run| {
        let has = |class: fn(&u8) -> bool| run.as_bytes().iter().any(class);
        run.len() >= MIN_TOKEN_BYTES && has(u8::is_ascii_digit) && has(u8::is_ascii_alphabetic)
    })
}
