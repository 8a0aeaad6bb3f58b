//! Ordinary edits, and what each does to the claim under Flux and under Argo CD.
//!
//! The verdicts come from the controllers' source. `live::transitions` puts the rows that are marked
//! `live` to the real ones.

use Verdict::{Lost, Orphaned, Refused, Safe, Staged};

use super::shop::CLAIM;
use super::shop::Step::{
    self, App, Append, Git, Land, Mark, Replace, Run, Set, Spec, Stack, Write,
};

/// What stackbridge must say of a change.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    /// Nothing is said.
    Safe,
    /// `diff` shows an object as left in the cluster.
    Orphaned,
    /// `generate` writes only a handover's first step.
    Staged,
    /// `diff` has a danger with this id, and `generate` stops.
    Lost(&'static str),
    /// `diff` has a danger with this id, and `generate` warns.
    Refused(&'static str),
}

pub struct Row {
    pub name: &'static str,
    /// They start from a shop that has landed. Those after the last `Land` are the change to judge.
    pub steps: &'static [Step],
    /// `None` if the edit makes no sense for the engine.
    pub flux: Option<Verdict>,
    pub argo: Option<Verdict>,
    /// Whether the real controllers can show the verdict by what happens to a claim.
    pub is_live: bool,
}

const fn row(name: &'static str, verdict: Verdict, steps: &'static [Step]) -> Row {
    Row { name, steps, flux: Some(verdict), argo: Some(verdict), is_live: false }
}

impl Row {
    const fn argo(self, verdict: Verdict) -> Self {
        Self { argo: Some(verdict), ..self }
    }

    const fn flux_only(self) -> Self {
        Self { argo: None, ..self }
    }

    const fn argo_only(self) -> Self {
        Self { flux: None, ..self }
    }

    const fn live(self) -> Self {
        Self { is_live: true, ..self }
    }

    pub fn verdict(&self, engine: &str) -> Option<Verdict> {
        if engine == "flux" { self.flux } else { self.argo }
    }
}

const PRUNED: Verdict = Lost("pruned");
const MOVED: Verdict = Lost("moved");
const RECREATED: Verdict = Lost("recreated");
const IMMUTABLE: Verdict = Refused("immutable-field");

const A: &str = "apps/a/base/objects.yaml";
const A_LIST: &str = "apps/a/base/kustomization.yaml";
const OUT_OF_A: Step = App("a/base", &[]);
const INTO_B: Step = App("b/base", &[CLAIM]);
const KEEP: Step = Mark("a/base", "$KEEP");
const ONLY_B: Step = Stack(&["b/base"]);
const ORPHAN: Step = Set("units.a.onRemoval", "orphan");
const NO_PRUNING: Step = Set("units.a.prune", "false");
const FORGET_A: Step = Set("units.a", "null");
const FASTER: Step = Replace(A, "slow", "fast");
const PROTECT: Step = Set("protect", "data");
const ACCEPT: Step = Set("acceptLoss", "[PersistentVolumeClaim/$NS/data]");
const CONTINUE: Step = Run("switch $NS --continue --assume-live");
const REVERT: Step = Git(&["revert", "--no-commit", "HEAD"]);

const NAMESPACE: &str = "{apiVersion: v1, kind: Namespace, metadata: {name: $NS}}";
const CRD: &str = "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, \
    metadata: {name: dbs.shop.test}, spec: {group: shop.test, scope: Namespaced, \
    names: {kind: Db, plural: dbs}, versions: [{name: v1, served: true}, {name: v2, served: true}]}}";
const DB: &str = "{apiVersion: shop.test/v1, kind: Db, metadata: {name: db, namespace: $NS}}";
const RELEASE: &str = "{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, \
    metadata: {name: db, namespace: $NS}, spec: {interval: 1h, chart: {spec: {chart: postgres}}}}";
const OCI_CHART: &str = "{apiVersion: source.toolkit.fluxcd.io/v1, kind: OCIRepository, \
    metadata: {name: db, namespace: $NS}, spec: {url: 'oci://registry.example.test/charts/postgres'}}";
const BY_REFERENCE: &str = "chartRef: {kind: OCIRepository, name: db}";
const TENANT: &str = "{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, \
    metadata: {name: tenant, namespace: $NS}, spec: {prune: true}}";
const STATEFUL_SET: &str = "{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db, namespace: $NS}, \
    spec: {replicas: 3, volumeClaimTemplates: [{metadata: {name: disk}}], \
    persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}}}";
const BUDGET: &str =
    "{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: a, namespace: $NS}}";
const PART: Step =
    Write("apps/part/kustomization.yaml", "{kind: Component, resources: [claim.yaml]}");
const PART_CLAIM: Step = Write("apps/part/claim.yaml", CLAIM);
const WITH_PART: Step = Spec {
    flux: "{components: [../../part]}",
    argo: "{source: {kustomize: {components: [../../part]}}}",
};
const WITHOUT_SPEC: Step = Set("units.a.set", "null");
const FLUX_FORCE: Step = Mark("a/base", "kustomize.toolkit.fluxcd.io/force: enabled");
const ARGO_FORCE: Step = Mark("a/base", "argocd.argoproj.io/sync-options: Force=true");
const CLIENT_SIDE: Step = Spec { flux: "{force: true}", argo: "{syncPolicy: {syncOptions: null}}" };

#[rustfmt::skip]
pub const OBJECTS: &[Row] = &[
    row("remove", PRUNED, &[OUT_OF_A]).live(),
    row("rename", PRUNED, &[Replace(A, "name: data", "name: other")]).live(),
    row("add", Safe, &[App("a/base", &[CLAIM, BUDGET])]).live(),
    row("remove-harmless", Safe, &[App("a/base", &[CLAIM, BUDGET]), Land, App("a/base", &[CLAIM])]),
    row("new-version", Safe, &[App("a/base", &[DB]), Land, Replace(A, "shop.test/v1", "shop.test/v2")]),
    row("new-group", PRUNED, &[App("a/base", &[DB]), Land, Replace(A, "shop.test/v1", "db.test/v1")]),
    row("remove-marked", Orphaned, &[KEEP, Land, OUT_OF_A]).live(),
    row("remove-unmarked", PRUNED, &[KEEP, Land, Mark("a/base", ""), Land, OUT_OF_A]).live(),
    row("mark-never-applied", PRUNED, &[Mark("a/base", "kustomize.toolkit.fluxcd.io/ssa: IfNotPresent"), Land,
        Mark("a/base", "kustomize.toolkit.fluxcd.io/ssa: IfNotPresent, $KEEP"), Land, OUT_OF_A]).flux_only().live(),
    row("become-a-hook", Safe, &[Mark("a/base", "argocd.argoproj.io/hook: PreSync")]).argo(RECREATED),
    row("remove-to-confirm", Orphaned, &[Mark("a/base", "argocd.argoproj.io/sync-options: Prune=confirm"), Land, OUT_OF_A]).argo_only(),
    row("stop-pruning-at-once", PRUNED, &[NO_PRUNING, OUT_OF_A]).live(),
    row("stop-pruning-first", Orphaned, &[NO_PRUNING, Land, OUT_OF_A]).live(),
    row("prune-again", Safe, &[NO_PRUNING, Land, OUT_OF_A, Land, Set("units.a.prune", "true")]).argo(PRUNED).live(),
    row("remove-unit-with-leftover", Safe, &[NO_PRUNING, Land, OUT_OF_A, Land, ONLY_B, FORGET_A]).argo(PRUNED).live(),
    row("bring-unit-back", Safe, &[ORPHAN, Land, ONLY_B, FORGET_A, Land, OUT_OF_A, Stack(&["a/base", "b/base"])]).argo(PRUNED).live(),
    row("new-prefix", PRUNED, &[Append(A_LIST, "namePrefix: x-\n")]).live(),
    row("new-suffix", PRUNED, &[Append(A_LIST, "nameSuffix: -x\n")]),
    row("new-namespace", PRUNED, &[Append(A_LIST, "namespace: default\n")]),
    row("revert-addition", PRUNED, &[OUT_OF_A, Land, App("a/base", &[CLAIM]), Land, REVERT]),
    row("revert-rename", PRUNED, &[Replace(A, "name: data", "name: other"), Land, REVERT]),
    row("remove-namespace", PRUNED, &[KEEP, App("b/base", &[NAMESPACE]), Land, App("b/base", &[])]).live(),
    row("create-namespace", PRUNED, &[App("a/base", &[NAMESPACE, CLAIM]), Land, App("a/base", &[CLAIM]),
        Spec { flux: "{}", argo: "{destination: {namespace: $NS}, syncPolicy: {syncOptions: [CreateNamespace=true]}}" }]),
    row("remove-crd", PRUNED, &[App("a/base", &[DB]), App("b/base", &[CRD]), Land, App("b/base", &[])]).argo(Orphaned),
    row("remove-kustomization", PRUNED, &[App("a/base", &[TENANT]), Land, OUT_OF_A]),
];

#[rustfmt::skip]
pub const MOVES: &[Row] = &[
    row("move", MOVED, &[OUT_OF_A, INTO_B]).live(),
    row("move-to-dependent", MOVED, &[Set("units.b.dependsOn", "[a]"), Land, OUT_OF_A, INTO_B]).live(),
    row("move-to-dependency", Orphaned, &[Set("units.a.dependsOn", "[b]"), Land, OUT_OF_A, INTO_B]).argo(MOVED).live(),
    row("move-and-depend", MOVED, &[Set("units.a.dependsOn", "[b]"), OUT_OF_A, INTO_B]).live(),
    row("move-marked", Orphaned, &[KEEP, Land, OUT_OF_A, INTO_B]).live(),
    row("move-and-mark", MOVED, &[OUT_OF_A, INTO_B, Mark("b/base", "$KEEP")]).live(),
    row("move-kept-from-cascade", MOVED, &[Mark("a/base", "argocd.argoproj.io/sync-options: Delete=false"), Land, OUT_OF_A, INTO_B]).live(),
    row("move-namespace", MOVED, &[App("a/base", &[NAMESPACE]), Land, OUT_OF_A, App("b/base", &[NAMESPACE])]),
    row("move-crd", MOVED, &[App("a/base", &[CRD]), Land, OUT_OF_A, App("b/base", &[CRD])]).argo(Orphaned),
    row("fold", MOVED, &[ONLY_B, FORGET_A, INTO_B]),
    row("fold-orphan", Orphaned, &[ORPHAN, Land, ONLY_B, FORGET_A, INTO_B]).live(),
    row("split", MOVED, &[OUT_OF_A, App("c/base", &[CLAIM]), Stack(&["a/base", "b/base", "c/base"])]).live(),
    row("move-folder", Safe, &[Git(&["mv", "apps/a/base", "apps/a/upstream"]), Stack(&["a/upstream", "b/base"])]).live(),
    row("old-path-loses", PRUNED, &[App("a/overlays/big", &[CLAIM]), OUT_OF_A, Stack(&["a/overlays/big", "b/base"])]).live(),
    row("old-path-stays", Safe, &[App("a/overlays/big", &[CLAIM]), Stack(&["a/overlays/big", "b/base"])]).live(),
    row("swap-overlay", PRUNED, &[App("a/overlays/small", &[]), Stack(&["a/overlays/small", "b/base"])]).live(),
    row("another-app", PRUNED, &[ORPHAN, Land, App("a-2/base", &[]), Stack(&["a-2/base", "b/base"])]).live(),
];

#[rustfmt::skip]
pub const UNITS: &[Row] = &[
    row("remove-unit", PRUNED, &[ONLY_B, FORGET_A]).live(),
    row("remove-unit-marked", Orphaned, &[KEEP, Land, ONLY_B, FORGET_A]).live(),
    row("remove-unit-prune-false", PRUNED, &[Mark("a/base", "argocd.argoproj.io/sync-options: Prune=false"), Land, ONLY_B, FORGET_A]).live(),
    row("remove-orphan", Orphaned, &[ORPHAN, Land, ONLY_B, FORGET_A]).live(),
    row("remove-orphan-and-folder", Orphaned, &[ORPHAN, Land, ONLY_B, FORGET_A, Git(&["rm", "-rq", "apps/a"])]).live(),
    row("orphan-and-remove", PRUNED, &[ORPHAN, Run("generate"), ONLY_B, FORGET_A]).live(),
    row("empty-app", PRUNED, &[Write(A_LIST, "resources: []\n")]),
    row("empty-orphan", PRUNED, &[ORPHAN, Land, Write(A_LIST, "resources: []\n")]).argo(Orphaned).live(),
    row("unmark-and-remove-unit", PRUNED, &[KEEP, Land, Mark("a/base", ""), ONLY_B, FORGET_A]).live(),
    row("lose-the-kustomization", PRUNED, &[ORPHAN, Append(A_LIST, "namePrefix: x-\n"), Land, ONLY_B, FORGET_A, Git(&["rm", "-q", A_LIST])]).flux_only().live(),
    row("thin-orphan", PRUNED, &[ORPHAN, Land, OUT_OF_A, ONLY_B, FORGET_A]).live(),
    row("rename-unit", Staged, &[Set("units.a.objectName", "other")]),
    row("rename-units", Staged, &[Set("namePrefix", "x-")]),
    row("rename-environment", Staged, &[Replace("stackbridge.yaml", "\"$NS\"", "\"other\"")]),
    row("new-engine-namespace", Staged, &[Set("flux.namespace", "other"), Set("argo.namespace", "other")]),
    row("new-output", Staged, &[Set("flux.output", "out"), Set("argo.output", "out")]),
    row("rename-with-no-lock", RECREATED, &[Git(&["rm", "-q", "stackbridge.lock"]), Set("namePrefix", "x-")]),
    row("lose-the-lock", Safe, &[Git(&["rm", "-q", "stackbridge.lock"])]),
    row("squash-handover", RECREATED, &[Set("namePrefix", "x-"), Run("generate"), CONTINUE, CONTINUE]),
    row("squash-switch", RECREATED, &[Run("switch $NS --to plain"), CONTINUE, CONTINUE, CONTINUE]),
    row("revert-handover", RECREATED, &[Git(&["tag", "first"]), Set("namePrefix", "x-"), Land, CONTINUE, Land, CONTINUE, Land,
        Git(&["checkout", "first", "--", "."])]),
    row("new-cluster", Lost("new-destination"), &[Set("flux.kubeConfigSecret", "east"), Set("argo.destination.name", "east")]),
];

#[rustfmt::skip]
pub const SPECS: &[Row] = &[
    row("new-target-namespace", PRUNED, &[Replace(A, "data, namespace: $NS", "data"),
        Spec { flux: "{targetNamespace: $NS}", argo: "{destination: {namespace: $NS}}" }, Land,
        Spec { flux: "{targetNamespace: default}", argo: "{destination: {namespace: default}}" }]),
    row("drop-component", PRUNED, &[OUT_OF_A, PART, PART_CLAIM, WITH_PART, Land, WITHOUT_SPEC]),
    row("move-into-component", PRUNED, &[OUT_OF_A, PART, PART_CLAIM, WITH_PART]).live(),
    row("new-variable", PRUNED, &[Replace(A, "name: data", "name: '${disk}'"), Set("flux.substitute", "{disk: one}"), Land,
        Set("flux.substitute", "{disk: two}")]).flux_only(),
    row("patch-away", PRUNED, &[Spec {
        flux: "{patches: [{target: {name: data}, patch: '{$patch: delete, kind: X, metadata: {name: x}}'}]}",
        argo: "{source: {kustomize: {patches: [{target: {name: data}, patch: '{$patch: delete, kind: X, metadata: {name: x}}'}]}}}" }]),
    row("pin-to-older", PRUNED, &[OUT_OF_A, Land, Git(&["tag", "v1"]), App("a/base", &[CLAIM]), Land, Set("revision", "{tag: v1}")]),
    row("new-pin-and-path", PRUNED, &[Git(&["tag", "v1"]), Set("revision", "{tag: v1}"), Land,
        App("a/overlays/big", &[CLAIM]), OUT_OF_A, Stack(&["a/overlays/big", "b/base"]), Land, Git(&["tag", "v2"]),
        Set("revision", "{tag: v2}")]).argo(Safe),
    row("immutable", IMMUTABLE, &[FASTER]).live(),
    row("force", RECREATED, &[FLUX_FORCE, FASTER]).argo(IMMUTABLE).live(),
    row("force-dropped-at-once", RECREATED, &[FLUX_FORCE, Land, Mark("a/base", ""), FASTER]).flux_only().live(),
    row("force-after-refusal", RECREATED, &[FASTER, Land, FLUX_FORCE]).flux_only().live(),
    row("force-server-side", IMMUTABLE, &[ARGO_FORCE, FASTER]).live(),
    row("force-client-side", RECREATED, &[CLIENT_SIDE, Land, ARGO_FORCE, FASTER]).live(),
    row("replace", Safe, &[Mark("a/base", "argocd.argoproj.io/sync-options: Replace=true")]).argo(IMMUTABLE),
    row("replace-by-force", Safe, &[Mark("a/base", "argocd.argoproj.io/sync-options: 'Replace=true,Force=true'")]).argo(RECREATED).live(),
    row("drop-crd-version", Refused("crd-version-dropped"), &[App("a/base", &[CRD]), Land, Replace(A, "{name: v1, served: true}, ", "")]),
    row("drop-crd-version-by-force", RECREATED, &[App("a/base", &[CRD]), CLIENT_SIDE, Land, Replace(A, "{name: v1, served: true}, ", "")]).flux_only(),
    row("rename-release", PRUNED, &[App("a/base", &[RELEASE]), Land, Replace(A, "name: db", "name: pg"), Replace(A, "interval", "releaseName: db, interval")]),
    row("new-release-name", RECREATED, &[App("a/base", &[RELEASE]), Land, Replace(A, "interval", "releaseName: pg, interval")]),
    row("same-release-name", Safe, &[App("a/base", &[RELEASE]), Land, Replace(A, "interval", "releaseName: db, interval")]),
    row("new-storage-namespace", RECREATED, &[App("a/base", &[RELEASE]), Land, Replace(A, "interval", "storageNamespace: x, interval")]),
    row("new-chart", RECREATED, &[App("a/base", &[RELEASE]), Land, Replace(A, "postgres", "mysql")]),
    row("new-chart-behind-reference", RECREATED, &[App("a/base", &[RELEASE, OCI_CHART]), Replace(A, "chart: {spec: {chart: postgres}}", BY_REFERENCE), Land,
        Replace(A, "charts/postgres", "charts/mysql")]),
    row("same-chart-by-reference", Safe, &[App("a/base", &[RELEASE, OCI_CHART]), Land, Replace(A, "chart: {spec: {chart: postgres}}", BY_REFERENCE)]),
    row("resume-as-new-release", RECREATED, &[App("a/base", &[RELEASE]), Replace(A, "interval", "suspend: true, interval"), Land,
        Replace(A, "suspend: true", "releaseName: pg")]),
    row("tag-under-set", PRUNED, &[OUT_OF_A, Land, Git(&["tag", "v1"]), App("a/base", &[CLAIM]), Land,
        Spec { flux: "{}", argo: "{source: {targetRevision: v1}}" }]).argo_only(),
    row("scale-down", PRUNED, &[App("a/base", &[STATEFUL_SET]), Land, Replace(A, "replicas: 3", "replicas: 2")]),
    row("scale-up", Safe, &[App("a/base", &[STATEFUL_SET]), Land, Replace(A, "replicas: 3", "replicas: 4")]),
    row("hide-file", PRUNED, &[Write("apps/a/base/claim.yaml", CLAIM), OUT_OF_A, Append(A_LIST, "- claim.yaml\n"), Land,
        Replace(A_LIST, "- claim.yaml\n", "")]),
];

#[rustfmt::skip]
pub const PROTECTED: &[Row] = &[
    row("protect", Safe, &[PROTECT]),
    row("protect-and-remove", PRUNED, &[PROTECT, OUT_OF_A]).live(),
    row("protected-remove", Orphaned, &[PROTECT, Land, OUT_OF_A]).live(),
    row("protected-move", Orphaned, &[PROTECT, Land, OUT_OF_A, INTO_B]).live(),
    row("protected-remove-unit", Orphaned, &[PROTECT, Land, ONLY_B, FORGET_A]).live(),
    row("protected-accept-at-once", Orphaned, &[PROTECT, Land, ACCEPT, OUT_OF_A]).live(),
    row("protected-force", RECREATED, &[PROTECT, Land, FLUX_FORCE, FASTER]).flux_only().live(),
    row("protected-new-pin", PRUNED, &[PROTECT, Git(&["tag", "v1"]), Set("revision", "{tag: v1}"), Land, OUT_OF_A, Land, Git(&["tag", "v2"]),
        Set("revision", "{tag: v2}")]).argo(Orphaned),
    row("protected-in-accepted-namespace", PRUNED, &[PROTECT, App("b/base", &[NAMESPACE]), Set("acceptLoss", "[Namespace/$NS]"), Land, App("b/base", &[])]).live(),
    row("graded-without-group", PRUNED, &[App("a/base", &[BUDGET]), Land, OUT_OF_A,
        Replace("stackbridge.yaml", "{", "{\"kinds\": {\"holdsData\": [\"PodDisruptionBudget\"]},")]),
    row("accept", Safe, &[ACCEPT, OUT_OF_A]),
    row("protected-accept-first", Safe, &[PROTECT, Land, ACCEPT, Land, OUT_OF_A]),
    row("graded-harmless", Safe, &[App("a/base", &[DB]), Land, OUT_OF_A,
        Replace("stackbridge.yaml", "{", "{\"kinds\": {\"harmless\": [\"Db.shop.test\"]},")]),
];

pub const ALL: [&[Row]; 5] = [OBJECTS, MOVES, UNITS, SPECS, PROTECTED];
