import { Component, h, type FunctionComponent } from 'preact';

/** Draws again only for other props. Preact's own comes with all of its React layer. */
export const memo = <Props extends object>(View: FunctionComponent<Props>) =>
  class extends Component<Props> {
    shouldComponentUpdate(next: Props) {
      return Object.entries(next).some(
        ([name, value]) => value !== this.props[name as keyof Props],
      );
    }
    render() {
      return h(View, this.props);
    }
  };
