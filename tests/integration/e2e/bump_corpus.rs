//! Statistics Canada's AAW platform, which pins Kubeflow through remote bases.

use crate::bump::pins;
use crate::support::Project;

/// The text of the pull request that moves AAW to `version`.
fn text_for(version: &str) -> String {
    let project = Project::corpus("aaw");
    let api = crate::support::forges::Server::start(|_| wiremock::ResponseTemplate::new(404));
    let settings = format!(
        "version: 1\nenvironments:\n  aaw: {{stack: kustomize/stacks/aaw, engine: flux}}\n\
         bump: {{mirrors: {{api.github.com: '{}'}}}}\n",
        api.url()
    );
    project.write("stackbridge.yaml", settings);
    project.run(&format!("bump --only kubeflow/manifests --to {version} --preview")).ok().stdout
}

fn section<'a>(text: &'a str, heading: &str) -> &'a str {
    let (_, rest) = text.split_once(heading).unwrap_or_else(|| panic!("no `{heading}` in {text}"));
    rest.split("\n#").next().unwrap()
}

#[test]
#[ignore = "needs the corpus"]
fn corpus_aaw_has_fourteen_refs_and_a_pinned_database() {
    let report = Project::corpus("aaw").run("bump --offline --format json").ok();
    let found = pins(&report, &["/version", "/status"]);
    assert_eq!(found.iter().filter(|pin| *pin == "manifests v1.7.0 unchecked").count(), 14);
    assert!(found.contains(&"mysql 8.0.22 unchecked".to_owned()), "{found:?}");
}

#[test]
#[ignore = "needs the corpus and kustomize"]
fn corpus_aaw_at_1_8_loses_a_unit_and_an_autoscaler_patch() {
    let text = text_for("v1.8.1");
    let broken = section(&text, "No longer builds");
    assert_eq!(broken.matches("\n- ").count(), 1, "{broken}");
    assert!(broken.contains("`oidc-authservice`"), "{broken}");
    assert!(text.contains("`common/oidc-client/oidc-authservice/base`"), "{text}");
    assert!(section(&text, "No longer matches").contains("HorizontalPodAutoscaler"), "{text}");
    assert!(section(&text, "stay behind").contains("training-operator:v1-e1434f6"), "{text}");
}

#[test]
#[ignore = "needs the corpus and kustomize"]
fn corpus_aaw_at_1_10_is_pointed_at_the_applications_folder() {
    let text = text_for("v1.10.2");
    assert_eq!(section(&text, "No longer builds").matches("\n- ").count(), 11, "{text}");
    let gone = section(&text, "gone upstream");
    assert_eq!(gone.matches("| `applications/").count(), 8, "{gone}");
    assert_eq!(gone.matches("seems to be removed").count(), 2, "{gone}");
}
