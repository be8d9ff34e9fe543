//! What to do about a finding whose message, which may be the cloud's own, does not say.

pub fn of(reason: &str) -> Option<&'static str> {
    Some(match reason {
        "Quota" => "raise the quota in the cloud, or offer a group or a NodePool of another type or cloud",
        "InsufficientCapacity" => "allow more instance types or zones, or wait for the cloud to restock",
        "Unauthorized" => "check the keys in the Provider's Secret, and their rights in the cloud",
        "Transient" | "Stale" => {
            "the host keeps trying; check the cloud's status, and the network from the host's pod"
        }
        "Throttled" => "raise the Provider's refreshInterval, or find what else calls the account",
        "InvalidConfig" => "correct spec.config; cloudplug plugin inspect lists the settings",
        "TrialFailed" | "LosesMachines" | "Damaged" => {
            "cloudplug plugin rollback puts the last good plugin back"
        }
        "Paused" => "set spec.paused to false, on the Provider and on the NodeGroup",
        "DryRun" => "when what would be done looks right, set the Provider's spec.dryRun to false",
        "Frozen" => "remove that cause in the cloud; the host changes nothing in the group until then",
        "Scaling" | "NodeNotFound" | "NodeNotReady" => {
            "if this lasts, read the machine's boot log, and check its user data and its route to the API server"
        }
        "NoOffering" => "widen the requirements; cloudplug catalog lists what is on sale",
        "NodeClassMissing" => "create the NodeClass, or correct the name",
        "DrainBlocked" => "move or unprotect the pod, or relax its PodDisruptionBudget",
        "BudgetExceeded" => "see the Provider's WithinBudget condition for the cap to raise",
        _ => return None,
    })
}
