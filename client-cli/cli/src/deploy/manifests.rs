//! The Kubernetes objects of a cluster. Each replica is a StatefulSet of one, so that it has its
//! own modules and restarts only when `deploy` says.

use super::Placement;
use serde_json::{Value, json};
use splitbft_wire::crypto::sha256;

pub const ADDRESS: &str = "splitbft/address";
pub const FINGERPRINT: &str = "splitbft/fingerprint";
const APPLICATION: &str = "app.kubernetes.io/name";
const HOSTNAME: &str = "kubernetes.io/hostname";
const DIRECTORY: &str = "/var/lib/splitbft";
const QUOTING: &str = "/var/run/aesmd";
/// The Dockerfile's.
const USER: u32 = 65532;

pub fn name(placement: &Placement) -> String {
    format!("splitbft-{}", placement.replica.id)
}

pub fn common(namespace: &str, replicas: usize) -> Vec<Value> {
    let metadata = json!({"name": "splitbft", "namespace": namespace});
    let labels = json!({APPLICATION: "splitbft"});
    vec![
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}}),
        json!({
            "apiVersion": "v1", "kind": "Service", "metadata": metadata,
            "spec": {"clusterIP": "None", "selector": labels},
        }),
        // A pod is ready only once it is admitted, so a drain waits for each admission.
        json!({
            "apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": metadata,
            "spec": {"minAvailable": replicas - 1, "selector": {"matchLabels": labels}},
        }),
    ]
}

pub fn replica(namespace: &str, image: &str, placement: &Placement) -> Value {
    let labels = json!({APPLICATION: "splitbft", "app.kubernetes.io/instance": name(placement)});
    let spec = json!({
        "replicas": 1,
        "serviceName": "splitbft",
        // Otherwise a pod that waits for admission would hold up its own replacement.
        "podManagementPolicy": "Parallel",
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": pod(image, placement)},
        "volumeClaimTemplates": [{
            "metadata": {"name": "log"},
            "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "20Gi"}}},
        }],
    });
    let fingerprint = hex::encode(sha256(&[spec.to_string().as_bytes()]));
    json!({
        "apiVersion": "apps/v1",
        "kind": "StatefulSet",
        "metadata": {
            "name": name(placement), "namespace": namespace, "labels": labels,
            "annotations": {ADDRESS: placement.replica.address, FINGERPRINT: fingerprint},
        },
        "spec": spec,
    })
}

fn pod(image: &str, placement: &Placement) -> Value {
    let port = placement.listen.port();
    let ready = ["splitbft", "status", "--node", &format!("127.0.0.1:{port}")];
    let mut resources = json!({"requests": {"cpu": "1", "memory": "2Gi"}});
    let (mut mounts, mut volumes) = (vec![json!({"name": "log", "mountPath": DIRECTORY})], vec![]);
    if placement.replica.backend.needs_sgx() {
        resources["limits"] = json!({"sgx.intel.com/enclave": "1", "sgx.intel.com/epc": "4Gi"});
        mounts.push(json!({"name": "aesmd", "mountPath": QUOTING}));
        volumes.push(json!({"name": "aesmd", "hostPath": {"path": QUOTING, "type": "Directory"}}));
    }
    json!({
        "nodeSelector": {HOSTNAME: placement.host},
        "affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [
            {"labelSelector": {"matchLabels": {APPLICATION: "splitbft"}}, "topologyKey": HOSTNAME},
        ]}},
        "automountServiceAccountToken": false,
        "securityContext": {
            "runAsNonRoot": true, "runAsUser": USER, "runAsGroup": USER, "fsGroup": USER,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "volumes": volumes,
        "containers": [{
            "name": "splitbft",
            "image": image,
            "command": ["splitbft"],
            "args": placement.arguments(DIRECTORY, ""),
            "ports": [{"containerPort": port, "hostPort": port}],
            "resources": resources,
            "volumeMounts": mounts,
            "securityContext": {
                "allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true,
                "capabilities": {"drop": ["ALL"]},
            },
            "readinessProbe": {"exec": {"command": ready}, "periodSeconds": 5, "timeoutSeconds": 12},
            // A restart costs the keeps their seats, so this one is slow to anger.
            "livenessProbe": {"tcpSocket": {"port": port}, "periodSeconds": 10, "failureThreshold": 12},
        }],
    })
}
