import 'reflect-metadata';
import { Module, type ModuleMetadata } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';

export function bootApp(metadata: ModuleMetadata) {
  @Module(metadata)
  class AppModule {}

  return NestFactory.createApplicationContext(AppModule, {
    logger: ['fatal', 'error', 'warn'],
    abortOnError: false,
  });
}
