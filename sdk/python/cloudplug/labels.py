"""Kubernetes' well-known Node labels."""

ARCH = "kubernetes.io/arch"
INSTANCE_TYPE = "node.kubernetes.io/instance-type"
OS = "kubernetes.io/os"
REGION = "topology.kubernetes.io/region"
ZONE = "topology.kubernetes.io/zone"


def linux(instance_type: str, arch: str = "amd64") -> dict[str, str]:
    """Those that every Linux Node of this type has."""
    return {OS: "linux", ARCH: arch, INSTANCE_TYPE: instance_type}
