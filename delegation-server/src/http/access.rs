//! Who may ask, and from where.
//!
//! The `Host` check stops a foreign page that has pointed its own name at this machine, and the `Origin` check one
//! that uses ours. Tokens travel in a header and never in a cookie, so a browser cannot be made to send one.

use super::listener::Reached;
use super::{Refusal, Shared};
use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderValue, StatusCode, header, uri::Authority};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use std::net::IpAddr;
use subtle::ConstantTimeEq;

/// With neither token, everyone who can connect may do everything.
#[derive(Default)]
pub(super) struct Rules {
    pub control: Option<String>,
    pub read: Option<String>,
    pub hosts: Vec<Authority>,
}

/// What a request's token allows.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Access {
    Read,
    Control,
}

impl Access {
    /// Refuses the read-only token, unless `service` is one of `reading`.
    pub fn admit(self, service: &str, reading: &[&str]) -> Result<(), Refusal> {
        if self == Self::Control || reading.contains(&service) {
            return Ok(());
        }
        Err(Refusal::new(StatusCode::FORBIDDEN, format!("this token is read-only, and cannot call {service}")))
    }
}

impl Rules {
    fn access(&self, headers: &HeaderMap) -> Option<Access> {
        let given = headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
        let given = given.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, token)| token.trim());
        let is = |token: &Option<String>| {
            token.as_ref().zip(given).is_some_and(|(token, given)| token.as_bytes().ct_eq(given.as_bytes()).into())
        };
        if is(&self.control) || (self.control.is_none() && self.read.is_none()) {
            Some(Access::Control)
        } else {
            is(&self.read).then_some(Access::Read)
        }
    }

    /// The port is not compared, since a tunnel changes it.
    fn is_our_host(&self, host: &Authority, reached: Option<IpAddr>) -> bool {
        match host.host().trim_matches(['[', ']']).parse::<IpAddr>() {
            Ok(ip) if ip.is_loopback() || Some(ip.to_canonical()) == reached => true,
            _ => (self.hosts.iter().map(Authority::host).chain(["localhost"]))
                .any(|name| name.eq_ignore_ascii_case(host.host())),
        }
    }

    fn screen(&self, request: &Request) -> Result<(), &'static str> {
        let (headers, reached) = (request.headers(), request.extensions().get().map(|Reached(ip)| *ip));
        let host = headers.get(header::HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
        let host = host
            .filter(|host| self.is_our_host(host, reached))
            .ok_or("the Host header does not name this server; if the name is right, give it with --http-host")?;
        let is_ours = |origin: &HeaderValue| {
            let origin = origin.to_str().ok().and_then(|origin| origin.split_once("://"));
            origin.is_some_and(|(_, origin)| host == origin || self.hosts.iter().any(|name| name == origin))
        };
        // A foreign page's GET, for a picture say, has no Origin. A link from one to the dashboard is welcome.
        let is_foreign = |site: &HeaderValue| site != "same-origin" && site != "none" && request.uri().path() != "/";
        if !headers.get_all(header::ORIGIN).iter().all(is_ours) || headers.get("sec-fetch-site").is_some_and(is_foreign)
        {
            return Err("a request from a page of another Origin is refused");
        }
        Ok(())
    }
}

/// Refuses foreign hosts and origins, and tells browsers what every response may do.
pub(super) async fn screen(State(server): Shared, request: Request, next: Next) -> Response {
    let mut response = match server.rules.screen(&request) {
        Ok(()) => next.run(request).await,
        Err(cause) => Refusal::new(StatusCode::FORBIDDEN, cause).into_response(),
    };
    let headers = response.headers_mut();
    headers.insert(header::CONTENT_SECURITY_POLICY, server.backdrop.policy.clone());
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    headers.insert(header::REFERRER_POLICY, HeaderValue::from_static("strict-origin"));
    headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
}

/// Gives the request its [`Access`], or refuses it.
pub(super) async fn authorize(State(server): Shared, mut request: Request, next: Next) -> Result<Response, Refusal> {
    let missing =
        || Refusal::new(StatusCode::UNAUTHORIZED, "the token is missing or wrong; send `Authorization: Bearer TOKEN`");
    let access = server.rules.access(request.headers()).ok_or_else(missing)?;
    request.extensions_mut().insert(access);
    Ok(next.run(request).await)
}
