//! The checks that keep other users and other web pages from reading the archive.

use std::{fmt, io};

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

/// Any other name could be one that a web page has rebound to the loopback address. The port is not
/// checked, so that a tunnel can use another.
const LOOPBACK_HOSTS: [&str; 3] = ["127.0.0.1", "localhost", "[::1]"];

/// Added to every response that does not set them.
const SECURITY_HEADERS: [(&str, &str); 5] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
         connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("cache-control", "no-store"),
];

/// The secret that is the first segment of every URL's path.
#[derive(Clone, Copy)]
pub(super) struct Token(u128);

impl Token {
    pub fn generate() -> io::Result<Self> {
        let mut bytes = [0; 16];
        getrandom::fill(&mut bytes).map_err(|error| io::Error::other(error.to_string()))?;
        Ok(Self(u128::from_le_bytes(bytes)))
    }

    /// Takes the same time wherever `text` differs, as the equality of BLAKE3 hashes does.
    fn matches(self, text: &str) -> bool {
        blake3::hash(text.as_bytes()) == blake3::hash(self.to_string().as_bytes())
    }
}

impl fmt::Display for Token {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:032x}", self.0)
    }
}

/// Refuses a request before its body is read, or passes it on.
pub(super) async fn check_access(
    State(token): State<Token>,
    request: Request,
    next: Next,
) -> Response {
    let mut response = match find_violation(token, request.uri().path(), request.headers()) {
        Some(message) => (StatusCode::FORBIDDEN, message).into_response(),
        None => next.run(request).await,
    };
    for (name, value) in SECURITY_HEADERS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

fn find_violation(token: Token, path: &str, headers: &HeaderMap) -> Option<&'static str> {
    let host = headers.get(header::HOST).and_then(|host| host.to_str().ok()).unwrap_or_default();
    let own_origin = format!("http://{host}");
    if !is_loopback_host(host) {
        Some("the Host header is neither 127.0.0.1 nor localhost")
    } else if headers.get_all(header::ORIGIN).iter().any(|origin| *origin != own_origin) {
        Some("the Origin header is not the viewer's own")
    } else if !token.matches(path.split('/').nth(1).unwrap_or_default()) {
        Some("the token is missing or outdated; open the URL that `shapedb serve` printed")
    } else {
        None
    }
}

fn is_loopback_host(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| LOOPBACK_HOSTS.contains(&authority.host()))
}
