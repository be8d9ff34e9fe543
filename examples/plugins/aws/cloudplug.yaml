world: machine-provider
exports: [groups, notices, grants]
