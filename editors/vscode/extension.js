// @ts-check
// Starts `coordinator lsp` for the workspace folder.
const { workspace } = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

const LANGUAGES = ["yaml", "python", "go", "typescript", "java"];

/** @type {LanguageClient | undefined} */
let client;

exports.activate = async () => {
  const [command, ...args] = workspace.getConfiguration("taskCoordinator").get("command", ["coordinator", "lsp"]);
  const cwd = workspace.workspaceFolders?.[0]?.uri.fsPath;
  const documentSelector = LANGUAGES.map((language) => ({ scheme: "file", language }));
  client = new LanguageClient(
    "taskCoordinator",
    "Task Coordinator",
    { command, args, options: { cwd } },
    { documentSelector },
  );
  await client.start();
};

exports.deactivate = () => client?.stop();
