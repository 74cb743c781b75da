import {
  type ConfigurableModuleAsyncOptions,
  ConfigurableModuleBuilder,
  type DynamicModule,
  Module,
  type Type,
} from '@nestjs/common';
import { checkOptions } from '../support/options.js';
import { SchedulingCoreModule } from './core.module.js';
import { featureModule } from './jobs/index.js';
import type { SchedulingOptions } from './options.js';
import { OPTIONS } from './tokens.js';

/** How `forRootAsync` gets its options. A class provides them from `createSchedulingOptions()`. */
export type SchedulingAsyncOptions = ConfigurableModuleAsyncOptions<
  SchedulingOptions,
  'createSchedulingOptions'
>;

const { ConfigurableModuleClass } = new ConfigurableModuleBuilder<SchedulingOptions>({
  optionsInjectionToken: OPTIONS,
})
  .setFactoryMethodName('createSchedulingOptions')
  .build();

/** Runs scheduled tasks and enforces job policies. Import it once, in the root module. */
@Module({})
export class SchedulingModule {
  /** Sets the library up for the whole app. */
  static forRoot(options?: SchedulingOptions): DynamicModule {
    return rootModule(options === undefined ? {} : ConfigurableModuleClass.register(options));
  }

  /** The same, with options that come from other providers. */
  static forRootAsync(options: SchedulingAsyncOptions): DynamicModule {
    const known = ['imports', 'inject', 'useFactory', 'useClass', 'useExisting'];
    checkOptions('SchedulingModule.forRootAsync()', options, [
      ...known,
      'provideInjectionTokensFrom',
    ]);
    return rootModule(ConfigurableModuleClass.registerAsync(options));
  }

  /** Applies the processors' policies in an app that dispatches their jobs but runs no worker. */
  static forFeature(processors: Type[]): DynamicModule {
    return featureModule(processors);
  }
}

function rootModule({ imports = [], providers = [] }: Partial<DynamicModule>): DynamicModule {
  return {
    module: SchedulingModule,
    global: true,
    imports: [...imports, SchedulingCoreModule],
    providers,
    exports: providers.length > 0 ? [OPTIONS] : [],
  };
}
