//! Services, their endpoints, and Ingresses.

use super::{Labels, Metadata, Nothing, Object, Port, Protocol};

pub type Service = Object<ServiceSpec, Nothing>;
pub type Ingress = Object<IngressSpec, Nothing>;

parts! {
    pub struct ServiceSpec {
        pub r#type: String,
        #[serde(rename = "clusterIP")]
        pub cluster_ip: String,
        pub selector: Labels,
        pub ports: Vec<ServicePort>,
    }

    pub struct ServicePort {
        pub name: String,
        pub port: u16,
        pub target_port: Option<Port>,
        pub protocol: Protocol,
    }

    /// An EndpointSlice, or the older Endpoints.
    pub struct Endpoints {
        pub metadata: Metadata,
        pub endpoints: Vec<Nothing>,
        pub subsets: Vec<Nothing>,
    }

    pub struct IngressSpec {
        pub default_backend: Backend,
        pub rules: Vec<IngressRule>,
    }

    pub struct IngressRule {
        pub http: Paths,
    }

    pub struct Paths {
        pub paths: Vec<Path>,
    }

    pub struct Path {
        pub backend: Backend,
    }

    pub struct Backend {
        pub service: Option<BackendService>,
    }

    pub struct BackendService {
        pub name: String,
        pub port: BackendPort,
    }

    pub struct BackendPort {
        pub name: String,
        pub number: Option<u16>,
    }
}

impl Service {
    /// Whether its name leads to a virtual address. Otherwise callers reach any port, listed or not.
    pub fn is_proxied(&self) -> bool {
        self.spec.cluster_ip != "None" && self.spec.r#type != "ExternalName"
    }
}

impl Endpoints {
    pub fn serve(&self, service: &Service) -> bool {
        let name = self.metadata.labels.get("kubernetes.io/service-name").unwrap_or(&self.metadata.name);
        (name, &self.metadata.namespace) == (&service.metadata.name, &service.metadata.namespace)
            && !(self.endpoints.is_empty() && self.subsets.is_empty())
    }
}

impl ServicePort {
    pub fn target(&self) -> Port {
        self.target_port.clone().unwrap_or(Port::Number(self.port))
    }
}

impl Ingress {
    pub fn backends(&self) -> impl Iterator<Item = &BackendService> {
        let paths = self.spec.rules.iter().flat_map(|rule| &rule.http.paths).map(|path| &path.backend);
        paths.chain([&self.spec.default_backend]).filter_map(|backend| backend.service.as_ref())
    }
}
