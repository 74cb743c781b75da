import { Logger } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { AppModule } from './app.module.js';

const app = await NestFactory.create(AppModule);
app.enableShutdownHooks(['SIGINT', 'SIGTERM'], { useProcessExit: true });
await app.listen(Number(process.env.PORT || 3000), '127.0.0.1');

const url = await app.getUrl();
const logger = new Logger('Shop');
logger.log(`Tasks: ${url}/tasks`);
logger.log(`Dashboard: ${url}/scheduling`);
