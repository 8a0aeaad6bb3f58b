//! Moves the fields of a hand-written deployer into a unit's settings.

use serde::de::DeserializeOwned;
use serde_json::{Value as Json, json};

use super::{ENVIRONMENT_LABEL, Folders, UNIT_LABEL};
use crate::config::Fields;
use crate::k8s::json::{self, is_empty, items, take, text};
use crate::kustomize::is_remote;

/// Returns the value that each unit's setting has if nothing gives it one.
pub fn usual_settings() -> Fields {
    let usual = json!({
        "targetNamespace": "", "defaultNamespace": "", "patches": [], "images": [], "components": [],
        "commonMetadata": {}, "variables": {}, "variablesFrom": [], "cluster": "",
        "prune": true, "wait": true, "force": false, "serverSideApply": true, "ignoreFields": [],
        "objectNamespace": "", "parent": "", "applicationSet": true, "dependsOn": [],
    });
    usual.as_object().cloned().unwrap_or_default()
}

/// Drops the settings that have their usual value.
pub(super) fn unusual(mut settings: Fields) -> Fields {
    let usual = usual_settings();
    settings.retain(|key, value| usual.get(key) != Some(value));
    settings
}

/// A deployer, and the settings that have been taken out of it.
pub(super) struct Taking<'a> {
    pub object: &'a mut Json,
    pub settings: Fields,
}

impl Taking<'_> {
    /// Moves the field at `pointer` to the setting `key`, if it has that setting's type. Otherwise it
    /// stays, and the setting has its usual value.
    pub fn field<T: DeserializeOwned>(&mut self, key: &str, pointer: &str) {
        self.converted::<T>(key, pointer, |value| Some(value.clone()));
    }

    /// Like [`Self::field`], for one that the setting spells in another way.
    pub fn converted<T: DeserializeOwned>(
        &mut self,
        key: &str,
        pointer: &str,
        convert: impl Fn(&Json) -> Option<Json>,
    ) {
        let value = self.object.pointer(pointer).filter(|value| !value.is_null()).and_then(convert);
        let value = value.filter(|value| T::deserialize(value).is_ok());
        if value.is_some() {
            take(self.object, pointer);
        }
        self.settings.extend(value.or(usual_settings().remove(key)).map(|it| (key.to_owned(), it)));
    }

    /// Moves a list of components, whose paths start from the unit's folder.
    pub fn components(&mut self, pointer: &str, folders: Folders) {
        self.converted::<Vec<String>>("components", pointer, |list| {
            let paths = items(list).map(text).map(|path| {
                let joined = folders.unit.join(path).filter(|_| !is_remote(path))?;
                Some(joined.relative_to(folders.home))
            });
            paths.collect()
        });
    }

    /// Sets a setting.
    pub fn set(&mut self, key: &str, value: impl Into<Json>) {
        self.settings.insert(key.to_owned(), value.into());
    }
}

/// Copies an object without its status, our labels, and those of these fields that are empty or false.
pub(super) fn tidied(object: &Json, optional: &[&str]) -> Json {
    let mut object = object.clone();
    take(&mut object, "/status");
    take(&mut object, "/metadata/creationTimestamp");
    for label in [ENVIRONMENT_LABEL, UNIT_LABEL] {
        json::remove(&mut object, &["metadata", "labels", label]);
    }
    for pointer in optional.iter().chain(&["/metadata/annotations", "/metadata/finalizers"]) {
        let Some((above, key)) = pointer.rsplit_once('/') else { continue };
        if let Some(Json::Object(fields)) = object.pointer_mut(above)
            && fields.get(key).is_some_and(|value| is_empty(value) || *value == false)
        {
            fields.shift_remove(key);
        }
    }
    object
}

/// Spells each relative path of the list at `pointer` in the shortest way.
pub(super) fn shorten_paths(object: &mut Json, pointer: &str) {
    for path in object.pointer_mut(pointer).and_then(Json::as_array_mut).into_iter().flatten() {
        *path = text(path).trim_start_matches("./").trim_end_matches('/').into();
    }
}
