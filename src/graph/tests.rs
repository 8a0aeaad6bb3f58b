use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::diagnostic::Source;
use crate::k8s::Object;
use crate::yaml;

/// One object from `apiVersion Kind [namespace/]name`, more metadata, and more fields.
fn object(head: &str, metadata: &str, fields: &str) -> Object {
    let [api, kind, name] = head.split(' ').collect::<Vec<_>>()[..] else { panic!("{head}") };
    let (namespace, name) = name.split_once('/').unwrap_or(("", name));
    let text = format!(
        "{{apiVersion: {api}, kind: {kind}, metadata: {{name: '{name}', namespace: '{namespace}', {metadata}}}, {fields}}}"
    );
    Object::new(yaml::parse(&Source::new("test", text)).unwrap().remove(0), None)
}

fn bare(head: &str) -> Object {
    object(head, "", "")
}

fn deployment(name: &str, labels: &str, spec: &str) -> Object {
    let template =
        format!("{{metadata: {{labels: {{{labels}}}}}, spec: {{containers: [], {spec}}}}}");
    object(&format!("apps/v1 Deployment {name}"), "", &format!("spec: {{template: {template}}}"))
}

fn crd(group: &str, kind: &str, more: &str) -> Object {
    let spec = format!("spec: {{group: {group}, names: {{kind: {kind}}}, {more}}}");
    object(&format!("apiextensions.k8s.io/v1 CustomResourceDefinition {kind}.{group}"), "", &spec)
}

fn webhook(kind: &str, group: &str, resource: &str, more: &str) -> Object {
    let rule =
        format!("{{operations: [CREATE], apiGroups: ['{group}'], resources: ['{resource}']}}");
    let head = format!("admissionregistration.k8s.io/v1 {kind}WebhookConfiguration hook");
    object(&head, "", &format!("webhooks: [{{name: hook.test, rules: [{rule}], {more}}}]"))
}

/// Units named `a`, `b`, ...
fn units<const N: usize>(objects: [Vec<Object>; N]) -> Vec<Unit> {
    let unit = |(name, objects)| Unit { name: String::from(name), objects, ..Unit::default() };
    ('a'..).zip(objects).map(unit).collect()
}

fn infer(units: &[Unit]) -> Result<Graph> {
    let kinds = Kinds::of(units.iter().flat_map(|unit| &unit.objects));
    Graph::infer(units, &kinds, &Premises::default())
}

/// How strongly a unit that holds `user` waits for one that holds `provider`.
fn waits(user: &Object, provider: &Object) -> Option<Strength> {
    let graph = infer(&units([vec![user.clone()], vec![provider.clone()]])).unwrap();
    graph.edge(0, 1).map(Edge::strength)
}

#[test]
fn each_rule_finds_its_provider() {
    use Strength::{Optional, Preferred, Required};
    let pod = |spec| deployment("n/web", "", spec);
    let mounts_secret = pod("volumes: [{secret: {secretName: s}}]");
    let with_spec = |head, spec| object(head, "", &format!("spec: {{{spec}}}"));
    let release = |spec| with_spec("helm.toolkit.fluxcd.io/v2 HelmRelease n/r", spec);
    let certificate = |spec| with_spec("cert-manager.io/v1 Certificate n/c", spec);
    let cases = [
        (bare("v1 Service n/x"), bare("v1 Namespace n"), Some(Required)),
        (bare("x.test/v1 Queue n/q"), crd("x.test", "Queue", ""), Some(Required)),
        (bare("y.test/v1 Queue n/q"), crd("x.test", "Queue", ""), None),
        (pod("serviceAccountName: s"), bare("v1 ServiceAccount n/s"), Some(Required)),
        (pod("serviceAccountName: s"), bare("v1 ServiceAccount other/s"), None),
        (
            pod("volumes: [{configMap: {name: c, optional: true}}]"),
            bare("v1 ConfigMap n/c"),
            Some(Optional),
        ),
        (
            pod("initContainers: [{env: [{valueFrom: {secretKeyRef: {name: s}}}]}]"),
            bare("v1 Secret n/s"),
            Some(Required),
        ),
        (
            pod("volumes: [{persistentVolumeClaim: {claimName: d}}]"),
            bare("v1 PersistentVolumeClaim n/d"),
            Some(Required),
        ),
        (
            pod("priorityClassName: p"),
            bare("scheduling.k8s.io/v1 PriorityClass n/p"),
            Some(Required),
        ),
        (mounts_secret.clone(), certificate("secretName: s"), Some(Required)),
        (mounts_secret.clone(), bare("bitnami.com/v1alpha1 SealedSecret n/s"), Some(Required)),
        (
            mounts_secret,
            with_spec("external-secrets.io/v1 ExternalSecret n/e", "target: {name: s}"),
            Some(Required),
        ),
        (
            pod("volumes: [{configMap: {name: istio-ca-root-cert}}]"),
            bare("apps/v1 Deployment istio-system/istiod"),
            Some(Required),
        ),
        (
            certificate("issuerRef: {kind: ClusterIssuer, name: ca}"),
            bare("cert-manager.io/v1 ClusterIssuer stamped/ca"),
            Some(Required),
        ),
        (
            object(
                "rbac.authorization.k8s.io/v1 RoleBinding n/b",
                "",
                "roleRef: {kind: Role, name: r}",
            ),
            bare("rbac.authorization.k8s.io/v1 Role n/r"),
            Some(Preferred),
        ),
        (
            release("chart: {spec: {sourceRef: {kind: HelmRepository, name: h, namespace: f}}}"),
            bare("source.toolkit.fluxcd.io/v1 HelmRepository f/h"),
            Some(Required),
        ),
        (
            release("chartRef: {kind: ExternalArtifact, name: part}"),
            with_spec(
                "source.extensions.fluxcd.io/v1beta1 ArtifactGenerator n/g",
                "artifacts: [{name: part}]",
            ),
            Some(Required),
        ),
        (
            bare("v1 Service t/x"),
            release("targetNamespace: t, install: {createNamespace: true}"),
            Some(Required),
        ),
    ];
    for (user, provider, strength) in cases {
        assert_eq!(waits(&user, &provider), strength, "{} on {}", user.id(), provider.id());
    }
}

#[test]
fn a_cluster_scoped_resource_does_not_wait_for_its_stamped_namespace() {
    let units = units([
        vec![bare("x.test/v1 Pool web/p"), crd("x.test", "Pool", "scope: Cluster")],
        vec![bare("v1 Namespace web")],
    ]);
    assert!(infer(&units).unwrap().edges().is_empty());
}

#[test]
fn a_pod_webhook_reads_both_selectors_and_the_failure_policy() {
    let selectors = "namespaceSelector: {matchLabels: {mesh: 'on'}}, \
        objectSelector: {matchExpressions: [{key: inject, operator: NotIn, values: ['false']}]}";
    let waits = |pod: Object, more: &str| {
        let graph = infer(&units([
            vec![pod],
            vec![webhook("Mutating", "", "pods", &format!("{selectors}, {more}"))],
            vec![object("v1 Namespace in", "labels: {mesh: 'on'}", ""), bare("v1 Namespace out")],
        ]));
        graph.unwrap().edge(0, 1).map(Edge::strength)
    };
    assert_eq!(waits(deployment("in/web", "", ""), ""), Some(Strength::Required));
    assert_eq!(waits(deployment("out/web", "", ""), ""), None);
    assert_eq!(waits(deployment("in/web", "inject: 'false'", ""), ""), None);
    assert_eq!(waits(deployment("in/web", "", ""), "failurePolicy: Ignore"), None);
    assert_eq!(
        waits(deployment("in/web", "", ""), "matchConditions: [{expression: x}]"),
        Some(Strength::Preferred)
    );
}

#[test]
fn an_intercepted_object_waits_for_the_webhooks_service_too() {
    let service = "clientConfig: {service: {namespace: default, name: hook}}";
    let graph = infer(&units([
        vec![bare("x.test/v1 Queue default/q")],
        vec![webhook("Validating", "x.test", "*", service)],
        vec![bare("v1 Service default/hook"), bare("x.test/v1 Queue default/own")],
    ]))
    .unwrap();
    assert_eq!(graph.edge(0, 2).map(Edge::strength), Some(Strength::Required));
    assert_eq!(graph.waves(), [[2], [1], [0]]);
}

#[test]
fn a_policy_webhook_gives_way_to_its_own_namespace() {
    let graph = infer(&units([
        vec![bare("v1 Namespace policy")],
        vec![webhook("Validating", "*", "*", ""), bare("v1 Service policy/hook")],
        vec![bare("v1 Service default/web")],
    ]))
    .unwrap();
    assert_eq!(graph.waves(), [[0], [1], [2]]);
    let messages: Vec<_> = graph.notices().iter().map(|n| n.message.clone()).collect();
    assert_eq!(
        messages,
        ["a does not wait for b: that weak edge would close the cycle a -> b -> a"]
    );
}

#[test]
fn drops_the_one_weak_edge_that_every_cycle_shares() {
    let map = |name: &str| bare(&format!("v1 ConfigMap default/{name}"));
    let unit = |name: &str, reads: &[&str]| {
        let volume = |other: &&str| format!("{{configMap: {{name: {other}, optional: true}}}}");
        let volumes = reads.iter().map(volume).collect::<Vec<_>>().join(", ");
        vec![
            map(name),
            deployment(&format!("default/{name}"), "", &format!("volumes: [{volumes}]")),
        ]
    };
    let units =
        units([unit("a", &["b"]), unit("b", &["c", "d"]), unit("c", &["a"]), unit("d", &["a"])]);
    let graph = infer(&units).unwrap();
    assert_eq!(graph.notices().len(), 1);
    assert_eq!(graph.edge(0, 1).unwrap().status, Status::Dropped);
}

#[test]
fn a_hard_cycle_fails_with_its_evidence_until_an_edge_is_ignored() {
    let mut units = units([
        vec![bare("v1 Namespace a"), bare("v1 Service b/x")],
        vec![bare("v1 Namespace b"), bare("v1 Service a/y")],
        vec![bare("v1 Service a/z")],
    ]);
    let error = infer(&units).unwrap_err();
    assert_eq!(error.message, "units wait for each other: a -> b -> a");
    assert_eq!(
        error.notes,
        ["a -> b: Service/b/x is in Namespace/b", "b -> a: Service/a/y is in Namespace/a"]
    );
    assert!(error.fix.as_ref().unwrap().contains("`units: {a: {ignoreDependencies: [b]}}`"));
    units[0].settings.ignore_dependencies.push("b".into());
    assert_eq!(infer(&units).unwrap().waves(), [vec![0], vec![1, 2]]);
}

#[test]
fn lists_what_no_unit_provides() {
    let mut units = units([
        vec![bare("x.test/v1 Queue outer/q"), bare("y.test/v1 Topic kube-system/t")],
        vec![],
    ]);
    units[1].settings.provides.api_groups.push("y.test".into());
    units[1].settings.depends_on.push("absent".into());
    let provided = Provided { namespaces: vec!["outer".into()], ..Provided::default() };
    let graph =
        Graph::infer(&units, &Kinds::default(), &Premises { provided, ..Premises::default() })
            .unwrap();
    let outside: Vec<_> =
        graph.outside().iter().map(|o| (o.target.to_string(), o.declared)).collect();
    assert_eq!(outside, [("Queue.x.test".into(), false), ("Namespace/outer".into(), true)]);
    assert_eq!(graph.waves(), [[1], [0]]);
}

#[test]
fn an_image_cannot_change_edges_but_a_pod_label_can() {
    let web = |labels, image: &str| {
        deployment("n/web", labels, &format!("initContainers: [{{image: {image}}}]"))
    };
    assert!(!may_change_edges(&web("", "a"), &web("", "b")));
    assert!(may_change_edges(&web("", "a"), &web("inject: 'no'", "a")));
    assert!(may_change_edges(&web("", "a"), &deployment("n/web", "", "serviceAccountName: s")));
}

/// Units that each hold one ConfigMap and mount others'.
fn mounting(count: usize, mounts: &[(usize, usize, bool)]) -> Vec<Unit> {
    let unit = |index: usize| {
        let pods = mounts.iter().filter(|mount| mount.0 == index).map(|(_, other, optional)| {
            let volume =
                format!("volumes: [{{configMap: {{name: c{other}, optional: {optional}}}}}]");
            deployment(&format!("default/d{index}"), "", &volume)
        });
        let objects = pods.chain([bare(&format!("v1 ConfigMap default/c{index}"))]).collect();
        Unit { name: format!("u{index}"), objects, ..Unit::default() }
    };
    (0..count).map(unit).collect()
}

#[test]
fn reduces_a_chain_longer_than_one_word_of_bits() {
    let mounts: Vec<_> =
        (1..150).flat_map(|at| [(at, at - 1, false), (at, at / 2, false)]).collect();
    let graph = infer(&mounting(150, &mounts)).unwrap();
    assert!((1..150).all(|at| graph.needs(at) == [at - 1] && graph.wave(at) == at));
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 128,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_graph_gets_a_minimal_order(pairs in prop::collection::vec((0..9_usize, 0..9_usize, any::<bool>()), 0..30)) {
        // Required edges only point down, so every cycle has a weak one.
        let mounts: Vec<_> = pairs.iter().map(|&(a, b, weak)| (a, b, weak || a < b)).collect();
        let graph = infer(&mounting(9, &mounts)).unwrap();
        for edge in graph.edges() {
            if edge.is_kept() {
                let needs = graph.needs(edge.unit);
                let implied = needs.iter().any(|&via| graph.path(via, edge.dependency).is_some());
                prop_assert_eq!(needs.contains(&edge.dependency), !implied);
            } else {
                prop_assert_eq!(edge.strength(), Strength::Optional);
                prop_assert!(graph.path(edge.dependency, edge.unit).is_some());
            }
        }
        for unit in 0..9 {
            let after = graph.needs(unit).iter().map(|&other| graph.wave(other) + 1).max();
            prop_assert_eq!(graph.wave(unit), after.unwrap_or(0));
        }
    }
}
