import { useComputed } from '@preact/signals';
import { UNREACHABLE } from './api/client';
import { connection } from './api/connection';
import { isActive, tasks } from './api/tasks';
import type { Task } from './api/types';
import { ChatTab } from './chat/chat';
import { chat } from './chat/session';
import { DeviceTab } from './device/device';
import { capital } from './format';
import { LabTab } from './lab/lab';
import { ModelsTab } from './models/models';
import { route } from './route';
import { SettingsTab } from './settings/settings';
import { Locked } from './start/locked';
import { TuneTab } from './tune/tune';
import { Icon } from './ui/icon';
import { Problem } from './ui/notice';

const tabs = [
  { name: 'chat', View: ChatTab, work: ['reply'] },
  { name: 'models', View: ModelsTab, work: ['download', 'import'] },
  { name: 'tune', View: TuneTab, work: ['sweep', 'bench'] },
  { name: 'lab', View: LabTab, work: [] },
  { name: 'device', View: DeviceTab, work: [] },
  { name: 'settings', View: SettingsTab, work: [] },
] as const;

type TabProps = { name: (typeof tabs)[number]['name']; work: readonly Task['kind'][]; on: boolean };

function Tab({ name, work, on }: TabProps) {
  const isBusy = useComputed(() =>
    [...tasks.value.values()].some((task) => isActive(task) && work.includes(task.kind)),
  );
  const item = name === 'chat' && chat.value?.id ? `/${chat.value.id}` : '';
  return (
    <a href={`#${name}${item}`} class={`tab tab-${name}`} aria-current={on ? 'page' : undefined}>
      <span class="tab-icon">
        <Icon name={name} />
        {!on && isBusy.value && <span class="tab-dot" title="Working" />}
      </span>
      {capital(name)}
    </a>
  );
}

export function App() {
  if (connection.value === 'refused') return <Locked />;
  const current = tabs.find(({ name }) => name === route.value.tab) ?? tabs[0];
  return (
    <div class="shell">
      <main>
        {connection.value === 'lost' && (
          <div class="banner">
            <Problem failure={UNREACHABLE} />
          </div>
        )}
        {connection.value !== 'opening' && <current.View />}
      </main>
      <nav aria-label="Sections">
        <span class="brand">
          <img src="icon.svg" alt="" /> palmtune
        </span>
        {tabs.map((tab) => (
          <Tab key={tab.name} name={tab.name} work={tab.work} on={tab === current} />
        ))}
      </nav>
    </div>
  );
}
