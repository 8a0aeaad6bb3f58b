//! Completes a chosen tag with all else that its pin writes: a digest, a commit or a whole file.

use super::components;
use super::pin::{Follow, Kind, Pin, Skip, Target};
use super::version::commit_in;
use crate::diagnostic::Result;
use crate::registry::{Catalog, ImageReference, Registries};

/// Completes a version, which the catalog lists as `tag`. It makes sure that a download has its file.
pub fn of_version(
    registries: Option<&Registries>,
    pin: &Pin,
    catalog: &Catalog,
    version: &str,
    tag: &str,
) -> Result<Result<Target, Skip>> {
    let mut target = Target::of(version);
    match (catalog, registries) {
        (_, Some(registries)) if pin.kind == Kind::Components && version != pin.version => {
            let file = components::at_version(registries, pin, version)?;
            return Ok(file.map(|text| Target { file: Some(text.into()), ..target }));
        }
        (_, None) if pin.kind == Kind::Components => {
            return skip("its release cannot be downloaded".into());
        }
        _ if pin.digest.is_none() => {}
        (Catalog::Oci(image), Some(registries)) => match registries.digest(image, tag)? {
            None => return skip(format!("{image} has no {tag}")),
            digest => target.digest = digest,
        },
        _ => return skip("its new digest cannot be looked up".into()),
    }
    for image in pin.also_in.iter().filter(|_| target.digest.is_some()) {
        if registries.map(|it| it.digest(image, tag)).transpose()?.flatten() != target.digest {
            return skip(format!("{image} has another digest for {tag}"));
        }
    }
    match pin.url_after(&target).zip(registries) {
        Some((url, registries)) if !registries.exists(&url)? => {
            skip(format!("{version} has no such file"))
        }
        _ => Ok(Ok(target)),
    }
}

/// Finds the commit or the digest that a branch or a tag names now.
pub fn of_followed(
    registries: &Registries,
    pin: &Pin,
    follows: &Follow,
    name: &str,
) -> Result<Result<Target, Skip>> {
    let followed = (name != follows.name).then(|| name.to_owned());
    if let Catalog::Oci(image) = &follows.catalog {
        let digest =
            if ImageReference::is_tag(name) { registries.digest(image, name)? } else { None };
        return match digest {
            None => skip(format!("{image} has no tag `{name}` to follow")),
            digest => Ok(Ok(Target { digest, followed, ..pin.current() })),
        };
    }
    let listing = registries.list(&follows.catalog)?;
    let (Some(commit), Some(old)) = (listing.commits.get(name), commit_in(&pin.version)) else {
        return skip(format!("{} has no branch or tag `{name}` to follow", follows.catalog.name()));
    };
    let version = pin.version.replace(old, commit.get(..old.len()).unwrap_or(commit));
    let catalog = pin.catalog.as_ref().unwrap_or(&follows.catalog);
    // The image of a commit is pushed some time after the commit.
    if let Catalog::Oci(image) = catalog
        && registries.digest(image, &version)?.is_none()
    {
        return skip(format!("{image} has no {version}"));
    }
    let target = of_version(Some(registries), pin, catalog, &version, &version)?;
    Ok(target.map(|target| Target { followed, ..target }))
}

fn skip(reason: String) -> Result<Result<Target, Skip>> {
    Ok(Err(Skip(reason)))
}
