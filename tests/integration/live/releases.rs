//! Running Helm releases that are handed between helm-controller and Argo CD.

use serde_json::{Value, json};

use super::rig::{APP_OF_APPS, APPLICATION_SET, FLUX, Identities, Rig, isolated};
use crate::support::charts::{self, chart, namespace, portable_shop, release, repository, serve};
use crate::support::forges::Server;

const CLAIM: &str = "PersistentVolumeClaim/shop/data";
const PODINFO: &str = "apps/podinfo/objects.yaml";
const SHOP: &str = "apps/shop/objects.yaml";

/// What the charts and the units install, but for the hooks and the engines' own objects.
pub struct Installed {
    manifests: String,
    pub identities: Identities,
}

impl Installed {
    /// Waits until all that the environment renders is on the cluster.
    pub fn wait_for(rig: &Rig, environment: &str) -> Self {
        let mut objects =
            rig.project.run(&format!("render {environment} --expand --format json")).objects();
        objects.retain(|_, object| {
            let api = object["apiVersion"].as_str().unwrap();
            object["metadata"]["annotations"]["helm.sh/hook"].is_null()
                && !["fluxcd.io", "argoproj.io"].iter().any(|group| api.contains(group))
        });
        let items = Vec::from_iter(objects.values());
        let manifests = json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string();
        rig.until("the releases are installed", || rig.identities(&manifests).len() == items.len());
        Self { identities: rig.identities(&manifests), manifests }
    }

    /// Names each object that is gone, being deleted, or no longer the same one.
    pub fn lost(&self, rig: &Rig) -> Vec<&str> {
        let now = rig.identities(&self.manifests);
        let lost = self.identities.iter().filter(|(name, uid)| now.get(*name) != Some(uid));
        lost.map(|(name, _)| name.as_str()).collect()
    }

    /// Runs a command that starts a handover, and takes up to `most` steps. Nothing may be lost.
    pub fn hand_over(&self, rig: &Rig, line: &str, most: usize) {
        let environment = line.split(' ').nth(1).unwrap();
        let first = rig.follow(&format!("{line} --format json")).json()["handover"]["step"].take();
        let mut steps = vec![first.as_str().unwrap_or("arm").to_owned()];
        while steps.last().unwrap() != "arm" && steps.len() < most {
            assert_eq!(self.lost(rig), [""; 0], "after {steps:?}");
            steps.push(rig.next_step(environment));
        }
        if steps.last().unwrap() == "arm" {
            rig.until("the engine is armed and idle", || rig.is_at_rest());
        }
        assert_eq!(self.lost(rig), [""; 0], "after {steps:?}");
        println!("{line}: {}; {} UIDs kept", steps.join(", "), self.identities.len());
    }
}

/// Names the objects of a kind, in all namespaces.
pub fn names(rig: &Rig, what: &str) -> Vec<String> {
    let listed = rig.cluster.kubectl(&format!("get {what} -A -o name")).ok().stdout;
    listed.lines().map(str::to_owned).collect()
}

/// podinfo, cert-manager and `shop`, installed by Flux.
struct Platform {
    rig: Rig,
    installed: Installed,
    _charts: Server,
}

impl Platform {
    fn start(shop_values: &str) -> Self {
        let (rig, url) = Rig::empty();
        let server = serve(
            [charts::public(), vec![portable_shop("1.0.0", &[("values.schema.json", "{}")])]]
                .concat(),
        );
        let project = &rig.project;
        for (name, version, values) in [
            (
                "podinfo",
                "6.14.1",
                "{podAnnotations: {first: a, second: b, last: c}, ui: {message: one}}",
            ),
            ("cert-manager", "v1.21.1", "{crds: {enabled: true, keep: false}}"),
            ("shop", "1.0.0", shop_values),
        ] {
            let spec = format!("{}values: {values}", chart(name, version));
            project.app(&format!("apps/{name}"), &(namespace(name) + &release(name, name, &spec)));
        }
        project.app("apps/charts", &repository(&server.url()));
        project.stack(
            "dev",
            &["apps/charts", "apps/cert-manager", "apps/podinfo", "apps/shop"],
            "",
        );
        project.configure(FLUX, &format!("repository: {url}\n"));
        rig.follow("generate");
        let installed = Installed::wait_for(&rig, "dev");
        rig.until("Flux is idle", || rig.is_at_rest());
        assert!(installed.identities.contains_key(CLAIM));
        Self { rig, installed, _charts: server }
    }

    fn secret(&self) -> String {
        let template = "'go-template={{.data.salt | base64decode}}'";
        self.rig.cluster.kubectl(&format!("-n shop get secret session -o {template}")).ok().stdout
    }

    fn hand_over(&self, line: &str, most: usize) {
        let secret = self.secret();
        self.installed.hand_over(&self.rig, line, most);
        assert_eq!(self.secret(), secret);
    }

    /// Changes one of podinfo's values and removes an annotation, which the old engine had set.
    fn change(&self, (old, new): (&str, &str), (key, value): (&str, &str)) {
        let rig = &self.rig;
        rig.project.replace(PODINFO, &format!("message: {old}"), &format!("message: {new}"));
        rig.project.replace(PODINFO, &format!("{key}: {value}, "), "");
        rig.follow("generate");
        rig.until("the change has rolled out", || {
            let pod = rig.cluster.get("-n podinfo deployment/podinfo").unwrap()["spec"]["template"]
                .take();
            pod.to_string().contains(&format!("\"{new}\""))
                && pod["metadata"]["annotations"][key] == Value::Null
        });
        rig.until("the engine is idle", || rig.is_at_rest());
        assert_eq!(self.installed.lost(rig), [""; 0]);
        println!("a changed value has rolled out, and a removed field is gone");
    }

    /// Fails unless only this engine has objects for the releases.
    fn assert_only(&self, engine: &str) {
        let counts = [
            "helmreleases",
            "helmcharts",
            "helmrepositories",
            "secrets -l owner=helm",
            "applications",
        ]
        .map(|what| names(&self.rig, what).is_empty());
        let is_flux = engine == FLUX;
        assert_eq!(counts, [!is_flux, !is_flux, !is_flux, !is_flux, is_flux]);
    }

    /// Aborts a switch after each of its steps but the last.
    fn abort_each_step(&self, from: &str, to: &str) {
        for steps in 1..=3 {
            self.hand_over(&format!("switch dev --to {to} --charts native"), steps);
            if steps == 1 {
                self.rig.until("the releases are held", || {
                    self.rig.project.run("switch dev --continue").code == Some(0)
                });
                self.rig.project.git(&["reset", "-q", "--hard"]);
                self.rig.project.git(&["clean", "-qfd"]);
            }
            self.hand_over("switch dev --abort", 4);
            self.assert_only(from);
        }
        self.change(("one", "two"), ("first", "a"));
    }
}

#[test]
#[ignore = "needs Flux's controllers, Argo CD and the public charts"]
fn they_go_to_argo_cd_and_back() {
    isolated(|| {
        let platform = Platform::start("{greeting: hi}");
        let (rig, secret) = (&platform.rig, platform.secret());
        let line = "switch dev --to argo-app-of-apps --charts native";
        rig.project.refuses(line).says("would generate Secret/shop/session anew");
        rig.project.replace(SHOP, "greeting: hi", &format!("password: {secret}"));
        rig.follow("generate");
        rig.until("the value is live", || {
            rig.cluster.get("-n shop deployment/shop").unwrap().to_string().contains(&secret)
                && rig.is_at_rest()
        });

        platform.hand_over(line, 4);
        platform.assert_only(APP_OF_APPS);
        platform.change(("one", "two"), ("first", "a"));
        platform.hand_over("switch dev --to flux --charts native", 4);
        platform.assert_only(FLUX);
        platform.change(("two", "three"), ("second", "b"));
        assert_eq!(platform.secret(), secret);
    });
}

#[test]
#[ignore = "needs Flux's controllers, Argo CD and the public charts"]
fn the_way_to_argo_cd_can_be_aborted_at_each_step() {
    isolated(|| Platform::start("{password: fixed}").abort_each_step(FLUX, APP_OF_APPS));
}

#[test]
#[ignore = "needs Flux's controllers, Argo CD and the public charts"]
fn the_way_to_flux_can_be_aborted_at_each_step() {
    isolated(|| {
        let platform = Platform::start("{password: fixed}");
        platform.hand_over(&format!("switch dev --to {APPLICATION_SET} --charts native"), 4);
        platform.abort_each_step(APPLICATION_SET, FLUX);
    });
}

#[test]
#[ignore = "needs Flux's controllers, Argo CD and the public charts"]
fn skipping_the_steps_loses_the_claim() {
    isolated(|| {
        let Platform { rig, installed, _charts } = &Platform::start("{password: fixed}");
        rig.follow("switch dev --to argo-app-of-apps --charts native --now --allow-removal");
        rig.until("Argo CD has the release", || {
            let application =
                rig.cluster.get("-n argocd application/shop.shop").unwrap_or_default();
            application["status"]["operationState"]["phase"] == "Succeeded"
        });
        assert_eq!(installed.lost(rig), [""; 0]);
        rig.cluster.kubectl("-n shop delete helmrelease shop").ok();
        assert!(installed.lost(rig).contains(&CLAIM));
    });
}
