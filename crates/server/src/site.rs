//! Where the server can be reached, and the Host and Origin checks that keep other sites' pages out.

use std::{
    net::{IpAddr, SocketAddr},
    sync::Arc,
};

use axum::{
    extract::{Request, State},
    http::{
        StatusCode,
        header::{HOST, ORIGIN},
        uri::Authority,
    },
    middleware::Next,
    response::Response,
};
use url::Url;

use crate::{Reach, problem::Problem};

#[derive(Debug, Clone)]
pub struct Site {
    pub listen: SocketAddr,
    /// Where people and senders find us, if a proxy stands in front.
    pub public_url: Option<Url>,
}

impl Site {
    /// A proxy brings the network to a loopback listener too.
    pub fn reach(&self) -> Reach {
        let local = self.listen.ip().is_loopback() && self.public_host().is_none_or(is_loopback);
        if local { Reach::ThisMachine } else { Reach::Network }
    }

    fn public_host(&self) -> Option<&str> {
        self.public_url.as_ref()?.host_str()
    }

    /// A foreign name on loopback is a page that has pointed its own domain at this machine.
    /// Beyond loopback any name will do, since every request needs a credential.
    fn answers_to(&self, host: &str) -> bool {
        !self.listen.ip().is_loopback()
            || is_loopback(host)
            || self.public_host().is_some_and(|public| public.eq_ignore_ascii_case(host))
    }

    fn is_own_origin(&self, origin: &str, authority: &Authority) -> bool {
        origin.split_once("://").is_some_and(|(_, from)| *authority == *from)
            || self.public_url.as_ref().is_some_and(|url| url.origin().ascii_serialization() == origin)
    }
}

pub(crate) async fn guard(
    State(site): State<Arc<Site>>,
    request: Request,
    next: Next,
) -> Result<Response, Problem> {
    let refuse = |why| Err(Problem::new(StatusCode::FORBIDDEN, why));
    // HTTP/2 has the name in the address, not in a header.
    let header = || Authority::try_from(request.headers().get(HOST)?.as_bytes()).ok();
    let authority = request.uri().authority().cloned().or_else(header);
    let Some(authority) = authority.filter(|authority| site.answers_to(authority.host())) else {
        return refuse("this Host is not ours; behind a proxy, set `public_url` in the configuration");
    };
    let origin = request.headers().get(ORIGIN).map(|origin| origin.to_str().unwrap_or_default());
    if origin.is_some_and(|origin| !site.is_own_origin(origin, &authority)) {
        return refuse("requests from another Origin are refused");
    }
    Ok(next.run(request).await)
}

fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost")
        || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}
