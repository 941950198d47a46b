-- Copy this file to ~/.config/nvim/lsp/coordinator.lua, and call vim.lsp.enable("coordinator").
return {
  cmd = { "coordinator", "lsp" },
  filetypes = { "yaml", "python", "go", "typescript", "java" },
  root_markers = { "airflow.cfg", "dags" },
  workspace_required = true,
}
