// What an author writes.

import type { Config } from "./config.ts";
import type * as records from "./records.ts";
import type { Schema } from "./schema.ts";

type Answer<T> = T | Promise<T>;

/**
 * The functions of wit/provider.wit, whose comments say what each must do. Any may be async.
 * The build fails unless the plugin has exactly those of the project's world.
 */
export interface Plugin<Parameters = unknown> {
  name: string;
  version: string;
  /** A Provider `spec` in YAML with the grants that the plugin asks for. */
  example: string;
  /** By default the plugin takes none. */
  config?: Config<unknown>;
  /** The schema of a NodeClass's `parameters`. */
  parameters?: Schema<Parameters>;

  probe(): Answer<records.Traits>;
  /** Only for a plugin whose writes return an operation. */
  poll?(token: string): Answer<records.Progress>;

  listInstanceTypes?(parameters: Parameters): Answer<records.InstanceType[]>;
  listOfferings?(parameters: Parameters): Answer<records.Offering[]>;

  createMachine?(
    launch: records.Launch<Parameters>,
  ): Answer<records.Machine & { progress?: records.Progress }>;
  getMachine?(id: string): Answer<records.OwnedMachine>;
  listMachines?(): Answer<records.OwnedMachine[]>;
  deleteMachine?(id: string): Answer<records.Progress>;

  listGroups?(): Answer<records.Group[]>;
  getGroup?(id: string): Answer<records.Group>;
  listMembers?(group: records.Group): Answer<records.Machine[]>;
  template?(group: records.Group): Answer<records.NodeShape>;
  resize?(group: records.Group, size: number): Answer<records.Progress>;
  removeMembers?(group: records.Group, members: records.Machine[]): Answer<records.Progress>;

  createGroup?(spec: records.GroupSpec<Parameters>): Answer<records.Progress>;
  deleteGroup?(group: records.Group): Answer<records.Progress>;

  listNotices?(): Answer<records.Notice[]>;

  /** The least that the plugin needs for its config, as in a Provider's spec. */
  requiredGrants?(): Answer<{ egress?: object[]; cluster?: object }>;
}

/** Gives the functions their types. Make the result the default export of `app.ts`. */
export function definePlugin<Parameters = unknown>(plugin: Plugin<Parameters>): Plugin<Parameters> {
  return plugin;
}
