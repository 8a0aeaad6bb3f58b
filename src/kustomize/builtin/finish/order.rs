//! The order of the output. Only the root's `sortOptions` count.

use std::cmp::Reverse;
use std::sync::Arc;

use compact_str::format_compact;

use crate::kustomize::builtin::error::Result;
use crate::kustomize::builtin::objects::{FIRST_KINDS, LAST_KINDS, Resource, rank};
use crate::kustomize::builtin::setting::Setting;

/// Sorts the objects as `sortOptions` asks.
pub fn sort(resources: &mut [&Arc<Resource>], options: Setting) -> Result<()> {
    let custom = options.get("legacySortOptions");
    match options.text("order") {
        _ if !options.is_set() => {}
        "legacy" => {}
        "fifo" if !custom.is_set() => return Ok(()),
        "fifo" => {
            let message = "`legacySortOptions` needs `order: legacy`";
            return Err(custom.invalid(message, "remove one of them"));
        }
        _ => return Err(options.invalid("`order` must be `fifo` or `legacy`", "use one of them")),
    }
    let [first, last] = match custom.is_set() {
        true => {
            ["orderFirst", "orderLast"].map(|key| custom.list(key).map(Setting::as_str).collect())
        }
        false => [FIRST_KINDS.to_vec(), LAST_KINDS.to_vec()],
    };
    resources.sort_by_cached_key(|resource| {
        let id = &resource.id;
        let namespace = if id.namespace.is_empty() { "~X" } else { &id.namespace };
        let rank = rank(&id.gvk.kind, &first, &last);
        // Kubernetes' own Namespace goes before any other kind of that name.
        let leads = id.gvk.kind == "Namespace" && id.gvk.group.is_empty() && rank != first.len();
        let newest_first = Reverse(leads.then(|| id.gvk.sort_text()));
        (rank, newest_first, id.gvk.sort_text(), format_compact!("{namespace}|{}", id.name))
    });
    Ok(())
}
