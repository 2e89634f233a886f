package runtime

// ToolsCache is the Kind of the Cache that holds an installed agent. Its Name is the key of those tools.
const ToolsCache = "tools"
