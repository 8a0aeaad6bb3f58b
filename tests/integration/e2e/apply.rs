use crate::support::cluster::Cluster;

#[test]
#[ignore = "needs etcd, kube-apiserver and kubectl"]
fn the_cluster_starts() {
    let cluster = Cluster::with_controllers();
    cluster.kubectl("create namespace a").ok();
    cluster.kubectl("delete namespace a --timeout 100s").ok();
    assert!(cluster.get("namespace/a").is_none());
}
