//! `images`. kustomize looks in every list named `containers` or `initContainers`, and then at the
//! field specs, so most images are changed twice. That shows only with `tagSuffix`.

use compact_str::CompactString;
use regex::Regex;

use crate::kustomize::UnmatchedKind;
use crate::kustomize::builtin::accumulate::ResAccumulator;
use crate::kustomize::builtin::edit::{self, Edit};
use crate::kustomize::builtin::error::Result;
use crate::kustomize::builtin::fields::{Create, FieldSpec};
use crate::kustomize::builtin::loader::Loader;
use crate::kustomize::builtin::objects::{Pattern, Resource, regex};
use crate::kustomize::builtin::setting::Setting;
use crate::yaml::Node;

/// Runs the image overrides in `entries`, and records which of them matched.
pub fn apply(
    all: &mut ResAccumulator,
    loader: &Loader,
    entries: Vec<Setting>,
    specs: &[FieldSpec],
) -> Result<()> {
    if entries.is_empty() {
        return Ok(());
    }
    // Each image and its object, so that an override walks only the objects that it changes.
    let mut images: Vec<(CompactString, usize)> = Vec::new();
    for at in 0..all.set.end() {
        all.set.edit(at, |resource| {
            each_image(resource, specs, &mut |image| {
                let found = (image.into(), at);
                images.extend((images.last() != Some(&found)).then_some(found));
                None
            })
        })?;
    }
    for entry in entries {
        let name = entry.blame(ImagePattern::new(entry.text("name")))?;
        let mut holders: Vec<_> =
            images.iter().filter(|(image, _)| name.matches(image)).map(|(_, at)| *at).collect();
        holders.sort_unstable();
        holders.dedup();
        let mut is_used = false;
        for at in holders {
            all.set.edit(at, |resource| {
                each_image(resource, specs, &mut |image| {
                    let new = name.matches(image).then(|| overridden(image, entry))?;
                    is_used = true;
                    let found = (new.as_str().into(), at);
                    images.extend((images.last() != Some(&found)).then_some(found));
                    Some(new)
                })
            })?;
        }
        match is_used {
            true => all.matches.hit(entry),
            false => {
                all.matches.miss(loader, entry, UnmatchedKind::Image, entry.text("name").into())
            }
        }
    }
    Ok(())
}

/// Gives an image's new name, or `None` to leave it.
type Rewrite<'a> = &'a mut dyn FnMut(&str) -> Option<String>;

fn each_image(resource: &Resource, specs: &[FieldSpec], change: Rewrite) -> Edit {
    if resource.id.gvk.kind == "CustomResourceDefinition" {
        return Ok(None);
    }
    let mut changed = in_containers(&resource.node, change)?;
    for spec in specs.iter().filter(|spec| spec.gvk.selects(&resource.id.gvk)) {
        let node = changed.as_ref().unwrap_or(&resource.node);
        changed =
            spec.edit(node, Create::Nothing, &mut |field| edit_image(field, change))?.or(changed);
    }
    Ok(changed)
}

fn edit_image(field: &Node, change: Rewrite) -> Edit {
    let image = field.as_scalar().ok_or_else(|| edit::expected("an image's name", field))?;
    change(&image.text).map_or(Ok(None), |new| edit::overwrite(field, edit::bare(&new)))
}

fn in_containers(node: &Node, change: Rewrite) -> Edit {
    edit::children(node, |key, child| {
        let changed = in_containers(child, change)?;
        if !matches!(key, "containers" | "initContainers") || child.as_list().is_none() {
            return Ok(changed);
        }
        let containers =
            edit::children(changed.as_ref().unwrap_or(child), |_, container| {
                match container.get("image") {
                    Some(image) => Ok(edit_image(image, change)?
                        .map(|image| edit::with(container, "image", image))),
                    None if container.is_null() || container.as_map().is_some() => Ok(None),
                    None => Err(edit::expected("a container", container)),
                }
            })?;
        Ok(containers.or(changed))
    })
}

/// An override's `name`, which is a regular expression.
enum ImagePattern<'a> {
    Simple(&'a str),
    Compiled(Regex),
}

impl<'a> ImagePattern<'a> {
    fn new(name: &'a str) -> Result<Self> {
        const PART: &str = "[a-zA-Z0-9_.{}-]*";
        match Pattern::is_simple(name) {
            true => Ok(Self::Simple(name)),
            false => {
                regex(&format!("^{name}(:{PART})?(@sha256:{PART})?$"), name).map(Self::Compiled)
            }
        }
    }

    fn matches(&self, image: &str) -> bool {
        let name = match self {
            Self::Simple(name) => name,
            Self::Compiled(regex) => return regex.is_match(image),
        };
        // Names of one registry differ near their ends.
        let last =
            name.len().checked_sub(1).map(|at| (name.as_bytes().get(at), image.as_bytes().get(at)));
        if last.is_some_and(|(wanted, found)| wanted != found && wanted != Some(&b'.'))
            && image.is_ascii()
        {
            return false;
        }
        Pattern::strip_simple(name, image).is_some_and(|rest| {
            let (tag, digest) = rest.split_once("@sha256:").unwrap_or((rest, ""));
            (tag.is_empty() || tag.strip_prefix(':').is_some_and(is_part)) && is_part(digest)
        })
    }
}

/// Whether kustomize takes the text for a tag or a digest.
fn is_part(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.{}-".contains(&byte))
}

fn overridden(image: &str, entry: Setting) -> String {
    // A colon before the first slash starts the registry's port.
    let (registry, rest) = image.split_at(image.find('/').unwrap_or(0));
    let (rest, old_digest) = rest.split_once('@').unwrap_or((rest, ""));
    let (repository, old_tag) = rest.split_once(':').unwrap_or((rest, ""));
    let (tag, digest) = match (entry.text("newTag"), entry.text("digest"), entry.text("tagSuffix"))
    {
        ("", "", "") => (old_tag.to_owned(), old_digest),
        ("", "", suffix) => ([old_tag, suffix].concat(), ""),
        (tag, digest, _) => (tag.to_owned(), digest),
    };
    let mut new = match entry.text("newName") {
        "" => [registry, repository].concat(),
        name => name.to_owned(),
    };
    for (sign, part) in [(":", tag.as_str()), ("@", digest)] {
        new.extend([sign, part].into_iter().filter(|_| !part.is_empty()));
    }
    new
}
