//! istiod writes the mesh's root certificate into every namespace. Gateways mount it.

use crate::graph::facts::{Product, Recorder};
use crate::k8s::Object;

pub(super) fn describe(object: &Object, out: &mut Recorder) {
    if object.is("apps", "Deployment")
        && (object.name() == "istiod" || object.labels()["app"].text() == Some("istiod"))
    {
        let (kind, name) = ("ConfigMap".into(), "istio-ca-root-cert".into());
        out.provides(Product::Everywhere { kind, name });
    }
}
