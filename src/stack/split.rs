//! Renders a stack's units, each as its engine will build it.

use rayon::prelude::*;

use super::flatten::no_kustomization;
use super::layout::{Layout, Slot};
use super::overlay::Resource;
use super::slice::{Slicer, as_overlay};
use crate::diagnostic::Result;
use crate::kustomize::{Kustomization, Renderer};
use crate::model::Unit;

/// Renders each of `slots` with a result of its own, so that one broken unit does not hide the
/// others.
pub fn render_units(
    layout: &Layout,
    renderer: &Renderer,
    slots: &[&Slot],
) -> Result<Vec<Result<Unit>>> {
    let needs_slicer = slots.iter().any(|slot| slot.plain_folder.is_none());
    let slicer = needs_slicer.then(|| Slicer::new(layout, renderer)).transpose()?;
    Ok(slots.par_iter().map(|slot| render(layout, renderer, slicer.as_ref(), slot)).collect())
}

fn render(
    layout: &Layout,
    renderer: &Renderer,
    slicer: Option<&Slicer>,
    slot: &Slot,
) -> Result<Unit> {
    let tree = &**renderer.tree();
    let mut unit = layout.empty_unit(slot);
    let location = unit.location.clone();
    match (&slot.plain_folder, slicer) {
        (Some(folder), _) => unit.path = folder.clone(),
        (None, Some(slicer)) => match slicer.resource(slot)? {
            Resource::Folder(folder) => unit.path = folder,
            resource => {
                let overlay = as_overlay(resource);
                unit.path = layout.overlays.child(&slot.name);
                unit.overlay = slicer.files(&overlay, &unit.path)?;
                unit.originals = overlay.originals();
            }
        },
        (None, None) => {}
    }
    let built = renderer.build_with(&unit.path, &unit.overlay).map_err(|error| {
        // A fault of the entry itself is best told at the stack's line, not at the overlay's.
        let mut folders = layout.folders_of(slot);
        match folders.find(|(folder, _)| matches!(Kustomization::load(tree, folder), Ok(None))) {
            Some((folder, listed)) => no_kustomization(tree, folder).at(listed.clone()),
            None if unit.overlay.is_empty() => error.at(location),
            None => error.at(location).note(format!(
                "while building the unit `{}` with its share of the stack",
                slot.name
            )),
        }
    })?;
    let inputs = renderer.inputs_with(&unit.path, &unit.overlay);
    Ok(Unit { objects: built.objects, inputs, fallback: built.fallback, ..unit })
}
