import type { Model } from '../api/types';
import { Icon } from '../ui/icon';
import { Group, Row } from '../ui/layout';
import { Sheet, type Closable } from '../ui/sheet';
import { describeModel, FitBadge } from './facts';

type PickerProps = Closable & { models: Model[]; current: string; onPick: (name: string) => void };

export const ModelPicker = ({ models, current, onPick, onClose }: PickerProps) => (
  <Sheet title="Choose a model" onClose={onClose}>
    <Group>
      {models.map((model) => (
        <Row
          key={model.name}
          title={model.name}
          detail={describeModel(model)}
          onClick={() => {
            onPick(model.name);
            onClose();
          }}
        >
          {model.name === current && (
            <>
              <Icon name="check" />
              <span class="unseen">In use</span>
            </>
          )}
          <FitBadge verdict={model.verdict} />
        </Row>
      ))}
    </Group>
    <a class="button plain" href="#models">
      Get more models
    </a>
  </Sheet>
);
