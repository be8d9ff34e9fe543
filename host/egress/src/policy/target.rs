//! A URL in the one form that is checked, signed and sent.

use std::fmt;

use cloudplug_model::text;
use percent_encoding::percent_decode_str;
use url::{Position, Url};

/// Any spelling that servers disagree about is refused rather than resolved: `pools/..` with a
/// user's text for the last part must not become a request about the whole cluster.
#[derive(Clone, Debug)]
pub(crate) struct Target {
    pub url: Url,
    /// Decoded, and without the empty one that a final slash leaves.
    segments: Vec<Vec<u8>>,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum UrlProblem {
    #[error("it is not a URL ({0}); write it as https://host/path")]
    Malformed(#[from] url::ParseError),
    #[error("it does not begin with https:// or http:// and a host")]
    Scheme,
    #[error("it has a control character, a backslash or a `#`; remove it or percent-encode it")]
    Character,
    #[error("it has a user name or password; put them in a Secret and name a credential")]
    UserInfo,
    #[error("its path has a `.`, `..` or empty segment, or an encoded slash; write the path plainly")]
    Segment,
}

impl Target {
    pub fn parse(written: &str) -> Result<Self, UrlProblem> {
        if written.contains(|c: char| c.is_control() || c == '\\' || c == '#') {
            return Err(UrlProblem::Character);
        }
        let (scheme, rest) = written.split_once("://").ok_or(UrlProblem::Scheme)?;
        let before_query = rest.split('?').next().unwrap_or_default();
        let mut parts = before_query.strip_suffix('/').unwrap_or(before_query).split('/');
        let authority = parts.next().unwrap_or_default();
        if authority.is_empty() || !["http", "https"].iter().any(|known| scheme.eq_ignore_ascii_case(known)) {
            return Err(UrlProblem::Scheme);
        }
        if authority.contains('@') {
            return Err(UrlProblem::UserInfo);
        }
        // Judged as written, because parsing resolves dot segments.
        if !parts.all(is_plain) {
            return Err(UrlProblem::Segment);
        }

        let url = Url::parse(written)?;
        let segments = url.path().split('/').filter(|segment| !segment.is_empty());
        let segments = segments.map(|segment| percent_decode_str(segment).collect()).collect();
        Ok(Self { url, segments })
    }

    pub fn depth(&self) -> usize {
        self.segments.len()
    }

    pub fn is_at_or_below(&self, prefix: &Self, ignore_case: bool) -> bool {
        let same =
            |(a, b): (&Vec<u8>, &Vec<u8>)| if ignore_case { a.eq_ignore_ascii_case(b) } else { a == b };
        self.url[..Position::BeforePath] == prefix.url[..Position::BeforePath]
            && self.depth() >= prefix.depth()
            && self.segments.iter().zip(&prefix.segments).all(same)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(without_query(&self.url))
    }
}

/// A query can hold tokens and users' data, so no message or log has one.
pub(crate) fn without_query(url: &Url) -> &str {
    &url[..Position::AfterPath]
}

/// Text that was meant as a URL, made fit for a message.
pub(super) fn displayable(written: &str) -> String {
    let visible = written.split(['?', '#']).next().unwrap_or_default();
    text::printable(visible.rsplit('@').next().unwrap_or_default(), 256)
}

/// Whether a segment is still one ordinary segment after a chain of proxies has decoded it.
fn is_plain(segment: &str) -> bool {
    const MAX_DECODINGS: usize = 3;
    let mut segment = segment.to_owned();
    for _ in 0..=MAX_DECODINGS {
        // Some servers drop `;parameters`, and some drop final spaces.
        let name = segment.split(';').next().unwrap_or_default();
        if name.chars().all(|c| c == '.' || c == ' ')
            || segment.contains(|c: char| c == '/' || c == '\\' || c.is_control())
        {
            return false;
        }
        let decoded = percent_decode_str(&segment).decode_utf8_lossy().into_owned();
        if decoded == segment {
            // Bytes that are not UTF-8 may be an overlong form of a dot or a slash.
            return !decoded.contains(char::REPLACEMENT_CHARACTER);
        }
        segment = decoded;
    }
    false
}
