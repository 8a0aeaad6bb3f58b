//! The fields of kustomize's own files. It reads them as JSON into structs, so keys ignore case and
//! scalars follow YAML 1.1.

use crate::yaml::{Node, Value};

/// The type that kustomize expects of a field.
#[derive(Clone, Copy)]
pub enum Shape {
    Text,
    Bool,
    Integer,
    /// Text by key, such as labels.
    Pairs,
    /// Not looked into.
    Any,
    List(&'static Shape),
    /// Several groups, so that shapes can share one.
    Fields(&'static [&'static [Field]]),
}

/// A key and the shape of its value.
pub type Field = (&'static str, Shape);

use Shape::{Any, Bool, Fields, Integer, List, Pairs, Text};

const TEXTS: Shape = List(&Text);
const TYPE: &[Field] = &[("group", Text), ("version", Text), ("kind", Text)];
const NAME: &[Field] = &[("name", Text), ("namespace", Text)];
const METADATA: &[Field] = &[("labels", Pairs), ("annotations", Pairs)];

const SELECTOR: Shape =
    Fields(&[TYPE, NAME, &[("labelSelector", Text), ("annotationSelector", Text)]]);
const FIELD_SPECS: Shape = List(&Fields(&[TYPE, &[("path", Text), ("create", Bool)]]));
const REPLICA: Shape = Fields(&[&[("name", Text), ("count", Integer)]]);
const IMAGE: Shape = Fields(&[&[
    ("name", Text),
    ("newName", Text),
    ("newTag", Text),
    ("tagSuffix", Text),
    ("digest", Text),
]]);

const PATCH_SOURCE: &[Field] = &[("path", Text), ("patch", Text), ("target", SELECTOR)];
const PATCH_FLAGS: &[Field] = &[("allowNameChange", Bool), ("allowKindChange", Bool)];
const PATCH: Shape = Fields(&[PATCH_SOURCE, &[("options", Fields(&[PATCH_FLAGS]))]]);

const GENERATOR_FLAGS: &[Field] = &[("disableNameSuffixHash", Bool), ("immutable", Bool)];
const GENERATOR_OPTIONS: Shape = Fields(&[METADATA, GENERATOR_FLAGS]);
const GENERATOR_SOURCES: &[Field] = &[
    ("name", Text),
    ("namespace", Text),
    ("behavior", Text),
    ("literals", TEXTS),
    ("files", TEXTS),
    ("envs", TEXTS),
];
const GENERATOR: &[Field] = &[("env", Text), ("options", GENERATOR_OPTIONS)];

const FIELD_OPTIONS: Shape =
    Fields(&[&[("delimiter", Text), ("index", Integer), ("encoding", Text), ("create", Bool)]]);
const REPLACEMENT_TARGET: Shape = Fields(&[&[
    ("select", SELECTOR),
    ("reject", List(&SELECTOR)),
    ("fieldPaths", TEXTS),
    ("options", FIELD_OPTIONS),
]]);
const REPLACEMENT: &[Field] = &[
    ("source", Fields(&[TYPE, NAME, &[("fieldPath", Text), ("options", FIELD_OPTIONS)]])),
    ("sourceValue", Text),
    ("targets", List(&REPLACEMENT_TARGET)),
];
/// A list of replacements.
pub const REPLACEMENTS: Shape = List(&Fields(&[REPLACEMENT, &[("path", Text)]]));

const LABELS: Shape = Fields(&[&[
    ("pairs", Pairs),
    ("includeSelectors", Bool),
    ("includeTemplates", Bool),
    ("fields", FIELD_SPECS),
]]);
const VAR: Shape = Fields(&[&[
    ("name", Text),
    ("objref", Fields(&[TYPE, NAME, &[("apiVersion", Text)]])),
    ("fieldref", Fields(&[&[("fieldPath", Text)]])),
]]);
const SORT_OPTIONS: Shape = Fields(&[&[
    ("order", Text),
    ("legacySortOptions", Fields(&[&[("orderFirst", TEXTS), ("orderLast", TEXTS)]])),
]]);
const HELM_CHART: Shape = Fields(&[
    NAME,
    &[
        ("version", Text),
        ("repo", Text),
        ("releaseName", Text),
        ("valuesFile", Text),
        ("additionalValuesFiles", TEXTS),
        ("valuesInline", Any),
        ("valuesMerge", Text),
        ("nameTemplate", Text),
        ("includeCRDs", Bool),
        ("skipHooks", Bool),
        ("skipTests", Bool),
        ("apiVersions", TEXTS),
        ("kubeVersion", Text),
        ("debug", Bool),
        ("devel", Bool),
    ],
]);

/// A kustomization file.
pub const KUSTOMIZATION: Shape = Fields(&[&[
    ("apiVersion", Text),
    ("kind", Text),
    ("metadata", Fields(&[NAME, METADATA])),
    ("resources", TEXTS),
    ("bases", TEXTS),
    ("components", TEXTS),
    ("namespace", Text),
    ("namePrefix", Text),
    ("nameSuffix", Text),
    ("labels", List(&LABELS)),
    ("commonLabels", Pairs),
    ("commonAnnotations", Pairs),
    ("patches", List(&PATCH)),
    ("patchesJson6902", List(&PATCH)),
    ("patchesStrategicMerge", TEXTS),
    ("images", List(&IMAGE)),
    ("imageTags", List(&IMAGE)),
    ("replicas", List(&REPLICA)),
    ("replacements", REPLACEMENTS),
    ("vars", List(&VAR)),
    ("configMapGenerator", List(&Fields(&[GENERATOR_SOURCES, GENERATOR]))),
    ("secretGenerator", List(&Fields(&[GENERATOR_SOURCES, GENERATOR, &[("type", Text)]]))),
    ("generatorOptions", GENERATOR_OPTIONS),
    ("configurations", TEXTS),
    ("crds", TEXTS),
    ("generators", TEXTS),
    ("transformers", TEXTS),
    ("validators", TEXTS),
    ("sortOptions", SORT_OPTIONS),
    ("buildMetadata", TEXTS),
    ("openapi", Pairs),
    ("helmGlobals", Fields(&[&[("chartHome", Text), ("configHome", Text)]])),
    ("helmCharts", List(&HELM_CHART)),
    ("helmChartInflationGenerator", Any),
]]);

/// The keys of all built-in plugins. No two of them give one key different shapes.
pub const PLUGIN: Shape = Fields(&[
    PATCH_SOURCE,
    GENERATOR_SOURCES,
    METADATA,
    &[
        ("metadata", Fields(&[NAME])),
        ("options", Fields(&[METADATA, PATCH_FLAGS, GENERATOR_FLAGS])),
        ("type", Text),
        ("fieldSpecs", FIELD_SPECS),
        ("unsetOnly", Bool),
        ("setRoleBindingSubjects", Text),
        ("prefix", Text),
        ("suffix", Text),
        ("replica", REPLICA),
        ("replacements", REPLACEMENTS),
        ("imageTag", IMAGE),
        ("jsonOp", Text),
        ("paths", TEXTS),
        ("patches", Text),
        ("value", Text),
        ("targetFilePath", Text),
        (
            "targets",
            List(&Fields(&[&[
                ("selector", SELECTOR),
                ("fieldPath", Text),
                ("filePathPosition", Integer),
            ]])),
        ),
    ],
]);

/// A file that `configurations` lists.
pub const CONFIGURATION: Shape = Fields(&[&[
    ("namePrefix", FIELD_SPECS),
    ("nameSuffix", FIELD_SPECS),
    ("namespace", FIELD_SPECS),
    ("commonLabels", FIELD_SPECS),
    ("labels", FIELD_SPECS),
    ("templateLabels", FIELD_SPECS),
    ("commonAnnotations", FIELD_SPECS),
    ("varReference", FIELD_SPECS),
    ("images", FIELD_SPECS),
    ("replicas", FIELD_SPECS),
    ("nameReference", List(&Fields(&[TYPE, &[("fieldSpecs", FIELD_SPECS)]]))),
]]);

impl Shape {
    /// Returns the known keys of a mapping.
    pub fn fields(self) -> impl Iterator<Item = Field> {
        let groups = if let Fields(groups) = self { groups } else { &[] };
        groups.iter().flat_map(|group| group.iter().copied())
    }

    /// Gives known keys their usual case and drops those that are null. The rest stays as it is.
    pub fn tidy(self, node: &mut Node) {
        match (self, &node.value) {
            (List(item), Value::List(_)) => {
                node.as_list_mut().into_iter().flatten().for_each(|node| item.tidy(node));
            }
            (Fields(_), Value::Map(_)) => {
                let Some(map) = node.as_map_mut() else { return };
                map.0.retain_mut(|entry| {
                    let known = self.fields().find(|(key, _)| key.eq_ignore_ascii_case(&entry.key));
                    let Some((key, shape)) = known else { return true };
                    if entry.key != key {
                        entry.key = key.into();
                    }
                    shape.tidy(&mut entry.value);
                    !entry.value.is_null()
                });
            }
            _ => {}
        }
    }
}
